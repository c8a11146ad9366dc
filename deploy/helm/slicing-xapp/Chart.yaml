apiVersion: v2
name: slicing-xapp
description: An O-RAN xApp that lets a learned policy slice a radio network
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"

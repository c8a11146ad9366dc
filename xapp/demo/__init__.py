"""`xapp demo`: its launcher, and the controls through which its page steers the simulators."""

// Starts Swagger UI on /docs.

SwaggerUIBundle({ url: "openapi.json", dom_id: "#api", deepLinking: true });

"""Reading and inpainting, each as one function over a client. They know roles, never names."""

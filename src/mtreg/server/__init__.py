"""One model behind HTTP, and the what-if page. It needs the extra `serve`."""

"""Serve the page: python app.py"""

from lungx_hf.demo.server import serve

if __name__ == "__main__":
    serve()

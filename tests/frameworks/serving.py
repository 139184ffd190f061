"""Runs an ASGI app under uvicorn on loopback."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import uvicorn


@contextmanager
def served(app):
    """Gives a client for the app. Leaving waits for the requests' background tasks."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def get_all(client, paths):
    """Sends the requests at once, and gives their bodies."""
    with ThreadPoolExecutor(len(paths)) as pool:
        return [response.text for response in pool.map(client.get, paths)]

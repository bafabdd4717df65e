"""Real stream servers on loopback, for the tests."""

import http.server
import io
import itertools
import json
import random
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress

import av
import numpy as np
import pytest
from PIL import Image

# Systems lend the ports from 32768 up to any socket, so one of those may not stay free.
_PORTS = itertools.count(random.SystemRandom().randrange(20000, 32000))


def free_port():
    """A port that stays free until a test takes it. No port is given twice."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            return port


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def self_signed(folder, name="IP:127.0.0.1"):
    """A certificate for `name`, and its key."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    folder.mkdir(exist_ok=True)
    certificate, key = folder / "camera.pem", folder / "camera.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj"
    files = ["-addext", f"subjectAltName={name}", "-out", certificate, "-keyout", key]
    subprocess.run(
        [*command.split(), f"/CN={folder.name}", *files], check=True, capture_output=True
    )
    return certificate, key


class WebServer:
    """Answers each GET by calling `respond` with the request's handler."""

    def __init__(self, respond, port=0, tls=None):
        methods = {"do_GET": respond, "log_message": lambda *_: None}
        handler = type("Handler", (http.server.BaseHTTPRequestHandler,), methods)
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", port), handler)
        self.server.handle_error = lambda *_: None
        self.port = self.server.server_port
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://admin:s3cret@127.0.0.1:{self.port}/video"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()


class JpegCamera(WebServer):
    """Motion JPEG of one picture, at 50 frames a second."""

    def __init__(self, picture, port=0):
        Image.fromarray(picture).save(buffer := io.BytesIO(), "JPEG")
        part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
        self.stopped = threading.Event()

        def respond(request):
            request.send_response(200)
            request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            request.end_headers()
            while not self.stopped.wait(0.02):
                request.wfile.write(part % (buffer.tell(), buffer.getvalue()))

        super().__init__(respond, port)

    def stop(self):
        self.stopped.set()
        super().stop()


class MediaServer:
    """mediamtx, which offers what is published to it at `url("rtsp")` and `url("http")`, as HLS.

    With `tls`, a certificate and its key, those are `url("rtsps")` and `url("https")`.
    """

    def __init__(self, folder, segment=1, tls=None):
        if not shutil.which("mediamtx"):
            pytest.skip("needs mediamtx")
        self.ports = {scheme: free_port() for scheme in ("rtsp", "rtsps", "http")}
        self.ports["https"] = self.ports["http"]
        settings = {
            "rtspAddress": f"127.0.0.1:{self.ports['rtsp']}",
            "rtspsAddress": f"127.0.0.1:{self.ports['rtsps']}",
            "hlsAddress": f"127.0.0.1:{self.ports['http']}",
            "rtspTransports": ["tcp"],
            "hlsVariant": "mpegts",
            "hlsAlwaysRemux": True,
            "hlsSegmentDuration": f"{segment}s",
            "paths": {"all_others": {}},
        } | dict.fromkeys(("rtmp", "webrtc", "srt"), False)
        if tls:
            settings |= {"rtspEncryption": "optional", "hlsEncryption": True}
            for protocol in ("rtsp", "hls"):
                settings[f"{protocol}ServerCert"], settings[f"{protocol}ServerKey"] = map(str, tls)
        (folder / "mediamtx.yml").write_text(json.dumps(settings))
        self.log = folder / "mediamtx.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=folder, stdout=log)
        self.publisher, self.unpublished = None, threading.Event()
        wait_until(lambda: "[HLS]" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def url(self, scheme):
        playlist = "/index.m3u8" if scheme.startswith("http") else ""
        return f"{scheme}://127.0.0.1:{self.ports[scheme]}/camera{playlist}"

    def publish(self, pictures, rate=10):
        """Send RGB `pictures` in real time, from a thread. Returns once the stream is on offer."""
        self.unpublished.clear()
        sending = threading.Event()
        self.publisher = threading.Thread(target=self._send, args=(pictures, rate, sending))
        self.publisher.start()
        assert sending.wait(60)

    def _send(self, pictures, rate, sending):
        options = {"rtsp_transport": "tcp"}
        with suppress(av.FFmpegError), av.open(self.url("rtsp"), "w", "rtsp", options) as output:
            codec = {"preset": "ultrafast", "tune": "zerolatency", "g": str(rate)}
            stream, start = output.add_stream("libx264", rate, codec), time.monotonic()
            for index, pixels in enumerate(pictures):
                if not index:
                    stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
                if self.unpublished.wait(start + index / rate - time.monotonic()):
                    break
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
                frame.pts = index
                output.mux(stream.encode(frame))
                sending.set()

    def unpublish(self):
        self.unpublished.set()
        if self.publisher:
            self.publisher.join()

    def stop(self):
        self.unpublish()
        self.process.terminate()
        self.process.wait()

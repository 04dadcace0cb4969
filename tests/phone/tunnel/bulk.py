"""A stand-in for Instruments that only moves bytes, both ways at once, and logs their digests."""
import hashlib
import random
import threading

# Of a prime size, and numbered, so that no misplaced segment can go unnoticed.
BLOCK = 1000003


def _send(sock, size):
    digest = hashlib.sha1()
    block = bytearray(random.Random(size).randbytes(BLOCK))
    for at in range(0, size, BLOCK):
        block[:8] = at.to_bytes(8, "little")
        piece = memoryview(block)[:size - at]
        digest.update(piece)
        sock.sendall(piece)
    return digest.hexdigest()


def _receive(device, sock):
    digest, size = hashlib.sha1(), 0
    try:
        while piece := sock.recv(1 << 20):
            digest.update(piece)
            size += len(piece)
    except OSError:
        pass  # The count and the digest tell how far it came.
    device.log("bulk", direction="received", bytes=size, sha1=digest.hexdigest())


def serve(device, sock):
    receiver = threading.Thread(target=_receive, args=(device, sock), daemon=True)
    receiver.start()
    size = device.args.tunnel_bulk
    device.log("bulk", direction="sent", bytes=size, sha1=_send(sock, size))
    receiver.join()

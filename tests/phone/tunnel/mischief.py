"""Nonsense and silence, on request."""
from .. import wire


def misbehave(args, layer, sock, wrap=bytes):
    """Returns only if the tunnel was not told to fail at this layer. `wrap` frames the nonsense."""
    if args.tunnel_nonsense == layer:
        sock.sendall(wrap(wire.NONSENSE))
    if layer in (args.tunnel_mute, args.tunnel_nonsense):
        wire.ignore(sock)

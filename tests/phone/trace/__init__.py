"""The simulated kernel trace. Nothing here touches a socket."""

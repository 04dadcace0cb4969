"""The Instruments services, by channel name."""
from .applications import Applications, Notifications
from .coreprofile import CoreProfile
from .deviceinfo import DeviceInfo
from .gauge import NetworkGauge
from .graphics import Graphics
from .networking import Networking
from .processcontrol import ProcessControl
from .sysmon import Sysmon

SERVICES = {service.name: service for service in (
    Applications, CoreProfile, DeviceInfo, Graphics, NetworkGauge, Networking, Notifications,
    ProcessControl, Sysmon)}

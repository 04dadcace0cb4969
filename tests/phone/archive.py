"""NSKeyedArchiver, both ways."""
import plistlib
from collections import namedtuple

Date = namedtuple("Date", "cocoa_seconds")
# Any other class. Fields are archived in turn, except those wrapped in Inline.
Instance = namedtuple("Instance", "class_name fields")
Inline = namedtuple("Inline", "value")


class Set(list):
    """An NSSet, in a fixed order."""


def error(domain, code, description, **info):
    info = {"NSLocalizedDescription": description, **info}
    return Instance("NSError", {"NSCode": Inline(code), "NSDomain": domain, "NSUserInfo": info})


class _Writer:
    def __init__(self):
        self.objects = ["$null"]
        self._shared = {}

    def _store(self, value):
        self.objects.append(value)
        return plistlib.UID(len(self.objects) - 1)

    def _share(self, key, value):
        if key not in self._shared:
            self._shared[key] = self._store(value)
        return self._shared[key]

    def _instance(self, name, fields):
        description = {"$classname": name, "$classes": [name, "NSObject"]}
        return self._store({**fields, "$class": self._share(name, description)})

    def _all(self, values):
        return [self.add(value) for value in values]

    def add(self, value):
        if isinstance(value, (str, int, float, bytes)):
            return self._share((type(value), value), value)
        if value is None:
            return self._instance("NSNull", {})
        if isinstance(value, Date):
            return self._instance("NSDate", {"NS.time": value.cocoa_seconds})
        if isinstance(value, Instance):
            return self._instance(value.class_name, {
                key: field.value if isinstance(field, Inline) else self.add(field)
                for key, field in value.fields.items()})
        if isinstance(value, dict):
            return self._instance("NSDictionary", {"NS.keys": self._all(value),
                                                   "NS.objects": self._all(value.values())})
        name = "NSSet" if isinstance(value, Set) else "NSArray"
        return self._instance(name, {"NS.objects": self._all(value)})


def encode(value):
    """None becomes NSNull."""
    writer = _Writer()
    root = writer.add(value)
    return plistlib.dumps({"$version": 100000, "$archiver": "NSKeyedArchiver",
                           "$top": {"root": root}, "$objects": writer.objects},
                          fmt=plistlib.FMT_BINARY, sort_keys=False)


def _resolve(objects, value):
    if isinstance(value, list):
        return [_resolve(objects, item) for item in value]
    if not isinstance(value, plistlib.UID):
        return value
    value = objects[value.data] if value.data else None
    if not isinstance(value, dict):
        return value
    name = objects[value["$class"].data]["$classname"]
    fields = {key: _resolve(objects, field) for key, field in value.items() if key != "$class"}
    if name in ("NSDictionary", "NSMutableDictionary"):
        return dict(zip(fields["NS.keys"], fields["NS.objects"]))
    if name in ("NSArray", "NSMutableArray"):
        return fields["NS.objects"]
    if name in ("NSSet", "NSMutableSet"):
        return Set(fields["NS.objects"])
    if name == "NSMutableString":
        return fields["NS.string"]
    if name == "NSDate":
        return Date(fields["NS.time"])
    return None if name == "NSNull" else Instance(name, fields)


def decode(data):
    """Raises ValueError unless `data` is a binary keyed archive with a root."""
    try:
        top = plistlib.loads(data, fmt=plistlib.FMT_BINARY)
        if (top["$archiver"], top["$version"], top["$objects"][0]) != (
                "NSKeyedArchiver", 100000, "$null"):
            raise ValueError("wrong envelope")
        return _resolve(top["$objects"], top["$top"]["root"])
    except (LookupError, TypeError, AttributeError, RecursionError, ValueError) as cause:
        raise ValueError(f"not a keyed archive: {cause!r}") from cause

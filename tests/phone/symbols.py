"""What names the phone's addresses: source to compile, or symbol files that need no compiler."""
import pathlib

from . import dyld_cache, images, macho, program
from .program import STUB


def write_source(directory, app, modules):
    """One C file for each of the app's images. Another version has other offsets and UUIDs."""
    pathlib.Path(directory).mkdir(parents=True, exist_ok=True)
    for image, functions in images.own_images(app, modules).items():
        build = program.scramble(image, app.version)
        lines = ["static volatile unsigned sink; void objc_msgSend(void);",
                 f"void padding(void) {{ {'sink++; ' * (build % 16)}sink = {build}u; "
                 "objc_msgSend(); }"]
        for number, name in enumerate(program.symbol(name, app.version) for name in functions):
            head = "int main(void)" if name == "main" else f"void {name}(void)"
            if not name.isidentifier():
                head = f'void f{number}(void) __asm__("_{name}"); void f{number}(void)'
            lines.append(f"{head} {{ sink++; sink++;{' return 0;' * (name == 'main')} }}")
        pathlib.Path(directory, image + ".c").write_text("\n".join(lines) + "\n")


def _code(image, address, numbered=0):
    """Methods and what the compiler made are private. The stub lies outside the functions."""
    functions = [(name, offset, not name.startswith(("-", "+", "__")))
                 for name, offset in image.offsets.items() if name != STUB]
    last = functions[-1][1]
    functions += [(program.numbered_symbol(number), last + images.FUNCTION_BYTES * (number + 1),
                   False) for number in range(numbered)]
    return macho.Code(image.path, image.uuid, address, functions[-1][1] + images.FUNCTION_BYTES,
                      functions)


def write_symbols(directory, layout):
    """DIRECTORY/app has the app's images, and DIRECTORY/system the shared cache."""
    system, cached = layout.system, []
    for folder in "app", "system":
        pathlib.Path(directory, folder).mkdir(parents=True, exist_ok=True)
    for name, image in layout.images.items():
        if image.address >= images.CACHE_BASE:
            cached.append(_code(image, image.address - system.slide))
        elif name == layout.app.name:
            pathlib.Path(directory, "app", name).write_bytes(
                macho.image(_code(image, 1 << 32, layout.numbered), macho.PROGRAM))
        else:
            pathlib.Path(directory, "system" if name == "dyld" else "app", name).write_bytes(
                macho.image(_code(image, 0), macho.DYLD if name == "dyld" else macho.LIBRARY))
    dyld_cache.write(pathlib.Path(directory, "system"), cached, system.version[0], system.uuid)

packages_kdt-report = libutf8proc zlib

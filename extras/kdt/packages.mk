packages_kdt = libarchive

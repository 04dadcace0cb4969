# Installing, and making packages.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
DATADIR ?= $(PREFIX)/share/kdt
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions

.PHONY: install install-filters uninstall dist deb

define install_programs
	install -d '$(DESTDIR)$(BINDIR)' '$(DESTDIR)$(DATADIR)' '$(DESTDIR)$(BASHDIR)' \
		'$(DESTDIR)$(ZSHDIR)' $(foreach section,1 5 7,'$(DESTDIR)$(MANDIR)/man$(section)')
	install -m 755 $(1:%=$(BUILD)/bin/%) '$(DESTDIR)$(BINDIR)'
	install -m 644 $(1:%=man/%.1) '$(DESTDIR)$(MANDIR)/man1'
	install -m 644 man/kdt.5 '$(DESTDIR)$(MANDIR)/man5'
	install -m 644 man/kdt.7 '$(DESTDIR)$(MANDIR)/man7'
	install -m 644 man/sample.ndjson '$(DESTDIR)$(DATADIR)/sample.ndjson'
	install -m 644 man/completion.zsh '$(DESTDIR)$(ZSHDIR)/_kdt'
	install -m 644 man/completion.bash '$(DESTDIR)$(BASHDIR)/kdt'
	for program in $(filter kdt-%,$1); do ln -sf kdt '$(DESTDIR)$(BASHDIR)'/$$program || exit; done
endef

## install: programs, manual, completions and a sample capture, under PREFIX and DESTDIR
install: all
	$(call install_programs,$(PROGRAMS))

## install-filters: the same without kdt-tap
install-filters: filters
	$(call install_programs,$(FILTERS))

## uninstall: remove what was installed
uninstall:
	rm -f $(foreach program,$(PROGRAMS),'$(DESTDIR)$(BINDIR)/$(program)' \
		'$(DESTDIR)$(MANDIR)/man1/$(program).1' '$(DESTDIR)$(BASHDIR)/$(program)')
	rm -f '$(DESTDIR)$(MANDIR)/man5/kdt.5' '$(DESTDIR)$(MANDIR)/man7/kdt.7' \
		'$(DESTDIR)$(DATADIR)/sample.ndjson' '$(DESTDIR)$(ZSHDIR)/_kdt'
	rmdir '$(DESTDIR)$(DATADIR)' 2>/dev/null || true

# Where dist and deb put what they make.
PACKAGES ?= $(BUILD)

## dist: a tarball of the last commit
dist:
	@test -e .git || { echo 'make dist needs a git checkout' >&2; exit 1; }
	@mkdir -p $(PACKAGES)
	git -c tar.umask=022 archive --prefix=kdt-$(VERSION)/ -o $(PACKAGES)/kdt-$(VERSION).tar.gz HEAD

## deb: a Debian package; MAINTAINER='Name <address>' says who made it
deb: all
	rm -rf $(PACKAGES)/deb
	$(MAKE) -o all install DESTDIR=$(PACKAGES)/deb/debian/kdt PREFIX=/usr \
		ZSHDIR=/usr/share/zsh/vendor-completions
	.dist/make-deb $(VERSION) $(PACKAGES)/deb $(PACKAGES)

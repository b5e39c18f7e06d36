# A copy that runs without the checkout: the program, Arrow's libraries, with CUDA also NVRTC, the
# manual, the Python client and the examples.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^.define SLUICE_VERSION "\(.*\)"/\1/p' engine/base/version.h)
DIST := sluice-$(VERSION)-$(if $(filter 1,$(CUDA)),cuda,cpu)-linux-x86_64
CARRIED_LIBRARIES = $(ARROW_LIBRARIES) \
	$(if $(filter 1,$(CUDA)),$(wildcard $(addprefix $(CUDA_HOME)/lib64/,libnvrtc.so.?? libnvrtc-builtins.so.??.?)))
ARROW_NOTICES = $(wildcard $(ARROW)-*.dist-info/licenses/* $(ARROW)/share/doc/arrow/*.txt)
CONSOLE_NOTICES = $(wildcard $(patsubst %,/usr/share/doc/libjs-%/copyright,codemirror chart.js))
installed = $(DESTDIR)$(PREFIX)

.PHONY: install uninstall dist

$(BUILD)/sluice-installed: RPATH = $$ORIGIN/../lib/sluice

install: $(BUILD)/sluice-installed
	install -D $< "$(installed)/bin/sluice"
	install -D -m 644 -t "$(installed)/lib/sluice" $(CARRIED_LIBRARIES)
	install -D -m 644 -t "$(installed)/share/doc/sluice" README.md CHANGELOG.md LICENSE
	install -D -m 644 -t "$(installed)/share/doc/sluice/docs" $(wildcard docs/*)
	install -d "$(installed)/share/sluice"
	tar -C api --exclude=__pycache__ -c python examples | tar -C "$(installed)/share/sluice" -x --no-same-owner
	$(foreach notice,$(CONSOLE_NOTICES),install -D -m 644 $(notice) "$(installed)/share/doc/sluice$(notice:/usr/share/doc%=%)";)
	$(if $(ARROW_NOTICES),install -D -m 644 -t "$(installed)/share/doc/sluice/arrow" $(ARROW_NOTICES))

uninstall:
	rm -rf "$(installed)/bin/sluice" "$(installed)/lib/sluice" "$(installed)/share/doc/sluice" "$(installed)/share/sluice"

dist:
	rm -rf $(BUILD)/$(DIST)
	$(MAKE) install DESTDIR= PREFIX=$(BUILD)/$(DIST) \
		CUDA_ARCHS='$(if $(filter file,$(origin CUDA_ARCHS)),$(PORTABLE_ARCHS),$(CUDA_ARCHS))'
	tar -C $(BUILD) --owner=0 --group=0 -czf $(BUILD)/$(DIST).tar.gz $(DIST)

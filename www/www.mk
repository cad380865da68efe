# The demo page. The root Makefile includes this.

VITE := node24 tests/js/node_modules/vite/bin/vite.js
WWW_SOURCES := $(wildcard www/*.html www/*.js www/*.json) $(shell find www/src www/public -type f)

.PHONY: www

www: www/dist
	@$(INSTALL) node24
	$(VITE) preview www

www/dist: $(WWW_SOURCES) www/node_modules/quaystore | tests/js/node_modules/.installed tests/tools/node_modules/.installed
	@$(INSTALL) node24
	$(TOOLS)/tsc -p www
	$(VITE) build www --logLevel warn
	@touch $@

# The demo page and the dashboard's. The root Makefile includes this.

VITE := node www/node_modules/vite/bin/vite.js
WWW_SOURCES := $(wildcard www/*.js www/*.json) $(shell find www/demo www/dashboard -type f)

.PHONY: www dashboard

www: www/dist
	$(VITE) preview --config www/vite.config.js

# The built page is committed, so that installing the crate needs no Node.
dashboard: www/node_modules/.installed
	node www/dashboard/build.js $(PAGE)

www/node_modules/quaystore: www/node_modules/.installed

www/dist: $(WWW_SOURCES) www/node_modules/quaystore | tests/tools/node_modules/.installed
	$(TOOLS)/tsc -p www
	$(VITE) build --config www/vite.config.js --logLevel warn
	@touch $@

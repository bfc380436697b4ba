# SPDX-License-Identifier: GPL-2.0-only
#
# Joins the page's sources into the bytes of a C array. The scripts become one module, each after
# those that it imports: so an import takes one line, and no two files may declare one name.

HTML_STYLES := $(addprefix output/html/,theme.css layout.css explained.css)
HTML_SCRIPTS := $(patsubst %,output/html/%.js,dom format data explained view links query tree \
	paint flame strip table threads functions causes findings chain lanes graph badges summary \
	controls main)

GENERATED += $(O)/page.inc

$(O)/page.inc: output/html/page.html $(HTML_STYLES) $(HTML_SCRIPTS) output/html.mk
	@mkdir -p $(@D)
	sed $(foreach file,$(HTML_STYLES),-e '/^@STYLE@$$/r $(file)') \
		$(foreach file,$(HTML_SCRIPTS),-e '/^@SCRIPT@$$/r $(file)') $< | \
		sed -E '/^(@STYLE@|@SCRIPT@|import .*;)$$/d' | \
		od -An -v -tx1 | sed 's/ \(..\)/0x\1,/g' >$@

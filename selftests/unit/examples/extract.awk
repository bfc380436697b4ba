# SPDX-License-Identifier: GPL-2.0-only
#
# Prints "FILE:LINE<tab>COMMAND" for each shell command in Markdown files, man pages and saved --help:
#
#   *.md     each line of a ```sh block; and each other line of code, and each `span`, that starts
#            with one of this project's programs, with sudo or with one of systemd's
#   *.1      each line between .EX and .EE
#   *.help   each line after "Examples:", up to a blank one

function ours(text)
{
	sub(/^([A-Z_]+=('[^']*'|[^ ]*) +)*/, "", text)
	return text ~ /^(sudo|systemctl|journalctl|make|(ctl\/)?profctl|(scripts|selftests)\/[a-z\/-]+\.sh) / &&
	       text !~ /^profctl [a-z]+: /
}

function emit(text)
{
	sub(/^ +/, "", text)
	text = held text
	held = ""
	if (sub(/\\$/, "", text))
		held = text
	else if (text != "" && text !~ /^#/)
		print FILENAME ":" FNR "\t" text
}

# A span may be broken over two lines, so whether one is open carries over.
function spans(text,    parts, count, i)
{
	count = split(text, parts, "`")
	for (i = 1; i <= count; i++) {
		if (open)
			span = span parts[i]
		if (i == count)
			break
		gsub(/\\\|/, "|", span)
		if (open && ours(span))
			emit(span)
		open = !open
		span = ""
	}
	span = span " "
}

FNR == 1 || /^$/ { open = 0 }
FNR == 1 { block = "" }

FILENAME ~ /\.1$/ {
	if (/^\.E[XE]$/)
		block = $0
	else if (block == ".EX" && gsub(/\\-/, "-") >= 0)
		emit($0)
	next
}

FILENAME ~ /\.help$/ {
	if (/^(Examples:)?$/)
		block = $0
	else if (block != "")
		emit($0)
	next
}

/^ *```/ { block = block == "" ? $1 : ""; next }
block == "```sh" || held != "" { emit($0); next }
block != "" || /^    / { sub(/^ +/, ""); if (ours($0)) emit($0); next }
{ spans($0) }

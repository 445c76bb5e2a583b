# Links ES modules into one classic script, in which each keeps its own scope and follows those that
# it imports. It knows `import { a, b } from "./x.js";` on one line, and `export` before a declaration.

function fail(message) {
	print "link.awk: " message >"/dev/stderr"
	failed = 1
	exit 1
}

function resolve(from, path) {
	sub(/[^\/]*$/, "", from)
	sub(/^\.\//, "", path)
	while (sub(/^\.\.\//, "", path))
		sub(/[^\/]*\/$/, "", from)
	return from path
}

function emit(file,    i) {
	if (!(file in body))
		fail(file " is imported, but not listed in viewer/Makefile.inc")
	if (state[file] == "open")
		fail(file " imports itself, through others")
	if (state[file] == "done")
		return
	state[file] = "open"
	for (i = 1; i <= n_imports[file]; i++)
		emit(imports[file, i])
	state[file] = "done"
	printf "modules[\"%s\"] = (() => {\n%sreturn {%s };\n})();\n", file, body[file], exports[file]
}

FNR == 1 {
	files[++n_files] = FILENAME
}

/^import / {
	if ($0 !~ /^import [{][A-Za-z0-9_, ]*[}] from "[^"]*";$/)
		fail(FILENAME ":" FNR ": an import must be one line of names in braces")
	split($0, pieces, "\"")
	path = resolve(FILENAME, pieces[2])
	imports[FILENAME, ++n_imports[FILENAME]] = path
	sub(/^import/, "const")
	sub(/ from ".*/, " = modules[\"" path "\"];")
}

/^export / {
	sub(/^export /, "")
	name = $1 == "async" ? $3 : $2
	sub(/[^A-Za-z0-9_].*/, "", name)
	exports[FILENAME] = exports[FILENAME] " " name ","
}

{
	body[FILENAME] = body[FILENAME] $0 "\n"
}

END {
	if (failed)
		exit 1
	print "\"use strict\";\nconst modules = {};"
	for (f = 1; f <= n_files; f++)
		emit(files[f])
}

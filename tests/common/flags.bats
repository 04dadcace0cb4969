#!/usr/bin/env bats
# Each program's flags, its --help, its man page and the completions say the same.
# shellcheck disable=SC2016 # the dollars are awk's
load ../helpers/common

setup() {
	mapfile -t PROGRAMS < <(echo kdt && programs)
	cd "$BATS_TEST_TMPDIR" || return
}

# flags_in: a line for each flag of the help on stdin, as "-a --app VALUE" or "--why".
flags_in() {
	sed -nE 's/^  (-.)?,? +(--[a-z-]+)( [A-Z])?.*/\1 \2\3/p' |
		sed -E 's/^ //; s/ [A-Z]$/ VALUE/' | sort
}

in_help() {
	"$1" --help | flags_in
}

# in_manual PROGRAM: the same, from the list items of its page.
in_manual() {
	sed -nE 's/^\.It (Fl (.)( Ar [a-z]+)? , )?Fl Fl ([a-z-]+)( [^ ])?.*/-\2 --\4\5/p' "$ROOT/man/$1.1" |
		sed -E 's/^- //; s/ [^ -]$/ VALUE/' | sort
}

flags_of() {
	in_help "$1" | tr ' ' '\n' | grep '^-' | LC_ALL=C sort
}

# offers SHELL LINE...: what Tab offers at the end of each line.
offers() {
	local setup="source '$ROOT/man/completion.bash'"
	if [ "$1" = zsh ]; then
		ln -sf "$ROOT/man/completion.zsh" "$BATS_FILE_TMPDIR/_kdt"
		setup="fpath=('$BATS_FILE_TMPDIR' \$fpath)"
	fi
	python3 "$TESTS/helpers/press_tab.py" "$1" "$setup" "${@:2}"
}

# words_in_help PROGRAM FLAG: the choices that its line lists.
words_in_help() {
	"$1" --help | sed -nE "s/.* $2 [^ ]+ +(.*(:| of) )?//p" | sed -E 's/\([a-z]*\)|,| or / /g' |
		xargs -n 1 | sort | xargs
}

completes() {
	local program lines=() expected=()
	for program in "${PROGRAMS[@]}"; do
		lines+=("$program -")
		expected+=("$(flags_of "$program" | xargs)")
	done
	touch launches.ndjson
	same "$(offers "$1" "${lines[@]}" 'kdt-report -f ' 'kdt-tap --preset ' 'kdt-tap -s ' \
		'kdt-decode --source ' 'kdt-tap -s gpu,sy' 'kdt-report --format=h' \
		'kdt-stats --baseline l' 'kdt-stats --best l' 'kdt-stats --by l' 'kdt pr' \
		'kdt show l' 'kdt profile --symbols l')" \
		"$(printf '%s\n' "${expected[@]}" "$(words_in_help kdt-report --format)" \
			"$(words_in_help kdt-tap --preset)" "$(words_in_help kdt-tap --source)" \
			"$(words_in_help kdt-tap --source)" gpu,sysmon --format=html \
			launches.ndjson launches.ndjson l profile launches.ndjson launches.ndjson)"
}

@test "--help and the man page list the same flags, short forms and values" {
	for program in "${PROGRAMS[@]}"; do
		contains "$(in_help "$program")" "-h --help"
		# kdt's help goes on to the options of the filters, which their own pages describe.
		diff -u --label "$program --help" <("$program" --help | sed '/, in kdt-.*(1):$/,$d' | flags_in) \
			--label "man/$program.1" <(in_manual "$program")
	done
}

@test "a program takes the flags in its --help, and no other letter" {
	for program in "${PROGRAMS[@]}"; do
		# Each flag is last, or stands before one that is refused, so the program never starts.
		while read -r flag; do
			[[ $flag != *--help && $flag != --version ]] || continue
			for form in ${flag% VALUE}; do
				if [[ $flag == *VALUE ]]; then
					run -2 "$program" "$form"
					contains "$output" "$form needs a value"
				else
					run -2 "$program" "$form" --no-such-flag
					contains "$output" "unknown option --no-such-flag"
				fi
			done
		done < <(in_help "$program")
		known=$(flags_of "$program" | xargs)
		for letter in {a..z}; do
			[[ " $known " == *" -$letter "* ]] ||
				contains "$(exits 2 "$program" "-$letter" --no-such-flag 2>&1)" "unknown option -$letter"
		done
	done
}

@test "every command line in the manual and the README uses flags that exist" {
	for program in "${PROGRAMS[@]}"; do
		flags_of "$program" | sed "s/^/$program /"
	done >known
	# A command's words end at a pipe, a redirection, a closing quote or another command.
	sed -e :a -e '/\\e\{0,1\}$/{N;s/\\e\{0,1\}\n//;ba' -e '}' "$ROOT"/README.md "$ROOT"/man/*.[157] |
		sed 's/\\-/-/g' | grep -oE "kdt(-[a-z]+| (check|launch|profile|watch|show|compare|trend)) [^|<>;&\`)#]*" |
		awk '{ for (i = 1; i <= NF; i++)
			if ($i ~ /^kdt(-[a-z]+)?$/) program = $i
			else if (match($i, /^(--[a-z][a-z-]*|-[a-z])/)) print program, substr($i, 1, RLENGTH) }' |
		sort -u >used
	contains "$(cat used)" "kdt-tap --launch"
	same "$(sort known | comm -13 - used)" ""
}

@test "every program gives the project's version, and has the usual sections in its page" {
	version=$(sed -n 's/^VERSION = //p' "$ROOT/Makefile")
	for program in "${PROGRAMS[@]}"; do
		same "$("$program" --version)" "$program $version"
		same "$program: $(grep -cxE '\.Sh (NAME|SYNOPSIS|DESCRIPTION|EXIT STATUS|EXAMPLES|SEE ALSO)' \
			"$ROOT/man/$program.1")" "$program: 6"
	done
}

@test "bash completes every flag, the listed values, and files" {
	completes bash
}

@test "zsh completes every flag, the listed values, and files" {
	command -v zsh >/dev/null || lacking "zsh is not installed"
	completes zsh
}

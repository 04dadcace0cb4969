# Completion for bash 3.2 and later. It reads each program's --help, and so never falls behind.

# _kdt_values PROGRAM OPTION: the words that it takes, if its line of help ends in a list of them.
_kdt_values() {
	case $2 in
	--source) set -- kdt-tap "$2" ;;
	--format | --preset | --kind | --weight | --allow) ;;
	*) return ;;
	esac
	"$1" --help 2>/dev/null | sed -nE "s/^ .* $2 [^ ]+ +(.*(:| of) )?//p" |
		sed -E 's/\([a-z]*\)|;.*|,| or | and / /g'
}

_kdt() {
	local word=$2 previous=$3 line options='' option='' argument='' commands='' help=("$1" --help)
	local row='^  (-[[:alnum:]])?,? +(--[a-z-]+)( [A-Z][^ ]*)?' command='^  ([a-z]+) '
	# In --option=value, bash makes a word of the equals sign.
	if [[ $previous == = ]]; then
		previous=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	if [[ ${1##*/} == kdt && $COMP_CWORD -gt 1 && ${COMP_WORDS[1]} != -* ]]; then
		help+=("${COMP_WORDS[1]}")
	fi
	while IFS= read -r line; do
		[[ ! $line =~ $command ]] || commands+=" ${BASH_REMATCH[1]}"
		[[ $line =~ $row ]] || continue
		options+=" ${BASH_REMATCH[1]} ${BASH_REMATCH[2]}"
		if [[ $previous == "${BASH_REMATCH[1]}" || $previous == "${BASH_REMATCH[2]}" ]]; then
			option=${BASH_REMATCH[2]} argument=${BASH_REMATCH[3]# }
		fi
	done <<<"$("${help[@]}" 2>/dev/null)"

	local choices=()
	if [[ $argument == *,... && $word == *,* ]]; then
		choices=(-P "${word%,*}," -W "$(_kdt_values "$1" "$option")")
		word=${word##*,}
	elif [[ ${1##*/} == kdt && $COMP_CWORD == 1 && $word != -* ]]; then
		choices=(-W "$commands")
	elif [[ -n $argument && ! $argument =~ ^(FILE|PATH|DIR)$ ]]; then
		choices=(-W "$(_kdt_values "$1" "$option")")
	elif [[ -z $argument && ($word == -* || $1 == *kdt-tap) ]]; then
		choices=(-W "$options")
	else
		choices=(-f)
		compopt -o filenames 2>/dev/null
	fi
	COMPREPLY=()
	while IFS= read -r line; do
		[[ -z $line ]] || COMPREPLY+=("$line")
	done <<<"$(compgen "${choices[@]}" -- "$word")"
}

complete -F _kdt kdt kdt-{attrib,decode,frames,gpu,life,phases,rate,report,spans,stacks,stats,tap}

#compdef kdt kdt-attrib kdt-decode kdt-frames kdt-gpu kdt-life kdt-phases kdt-rate kdt-report kdt-spans kdt-stacks kdt-stats kdt-tap
# Completion for zsh. It reads each program's --help, and so never falls behind.

local line argument help action command program choices MATCH MBEGIN MEND
local -a specs commands match mbegin mend
local row='^  (-[[:alnum:]])?,? +(--[a-z-]+)( [A-Z][^ ]*)? +(.*)'

[[ $service != kdt || $CURRENT -le 2 || $words[2] != [a-z]## ]] || command=$words[2]
for line in ${(f)"$(_call_program options $words[1] --help $command 2>/dev/null)"}; do
	[[ ! $line =~ '^  ([a-z]+) ' ]] || commands+=($match[1])
	[[ $line =~ $row ]] || continue
	argument=${${match[3]# }//:/\\:}
	help=${${match[4]//\[/\\[}//\]/\\]}
	case "$match[2] $argument" in
	*\ (FILE|PATH|DIR)) action=_files ;;
	--(source|format|preset|kind|weight|allow)\ *)
		# Their lines of help end in a list of the words that they take.
		[[ $match[2] == --source ]] && program=kdt-tap || program=$words[1]
		choices=$(_call_program values $program --help 2>/dev/null |
			sed -nE "s/^ .* $match[2] [^ ]+ +(.*(:| of) )?//p" |
			sed -E 's/\([a-z]*\)|;.*|,| or | and / /g')
		[[ $argument == (LIST|*,...) ]] && action="_sequence compadd - $choices" || action="($choices)"
		;;
	*) action=' ' ;;
	esac
	specs+=("*$match[2]${argument:+=}[$help]${argument:+:$argument:$action}")
	[[ -z $match[1] ]] || specs+=("*$match[1]${argument:++}[$help]${argument:+:$argument:$action}")
done
[[ $service != kdt ]] || specs+=("1:command:($commands)")
[[ $service == kdt-tap ]] || specs+=('*:file:_files')
_arguments -s -S $specs

# shellcheck shell=bash
# Completion for stoker(1). Commands and flags come from its own help.

_stoker() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]} choices
    if ((COMP_CWORD == 1)); then
        choices=$("$1" help --commands | cut -d: -f1)
    elif [[ $word == -* ]]; then
        choices=$("$1" "$command" --help 2>/dev/null | awk '/^  --/ { print $1 }')
    else
        case $before:$command:$COMP_CWORD in
        --device:*) choices='auto cpu cuda' ;;
        --launcher:*) choices='local slurm' ;;
        --format:*) choices='merged peft gguf' ;;
        --dtype:*) choices='float32 bfloat16 float16' ;;
        --glyphs:*) choices='braille block ascii' ;;
        --from:*) choices=best ;;
        *:ctl:3) choices=$("$1" ctl "$before" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }') ;;
        *:ctl:4) choices=$("$1" ctl --help | awk -v name="$before" '$1 == name && $2 ~ /[|]/ { print $2 }' |
            tr -s '[]|' '\n' | grep '^[a-z]') ;;
        -o:* | --output:* | *:train:* | *:sweep:* | *:run:* | *:check:* | *:inspect:*) ;;
        *:2 | *:rm:* | *:diff:* | *:report:*) choices=$(cd "${STOKER_RUNS:-runs}" 2>/dev/null && printf '%s\n' last *) ;;
        esac
    fi
    # Not `compgen -W`, which would expand whatever a run's name holds.
    local choice
    COMPREPLY=()
    while read -r choice; do
        if [[ $choice == "$word"* && $choice =~ ^[[:alnum:]._-]+$ ]]; then COMPREPLY+=("$choice"); fi
    done <<<"${choices// /$'\n'}"
}

complete -o default -F _stoker stoker

# Reads a tool call as one line of JSON. If its shell command makes a decision that is a person's, prints which.
# The command is split into words as a shell would, so that a commit message or a search that only mentions
# `swarm approve` passes. POSIX awk; in a function's parameters, those after the gap are its local variables.

BEGIN {
    DEED["approve"] = DEED["--approved"] = "approves a run, whatever its budget"
    DEED["void"] = "voids an answer"
    DEED["override"] = "overrides a review's block"
    DEED["redact"] = "erases from a ledger, for good"
    DEED["--allow-gate"] = "agrees to run the commands of someone else's ledger"
    DEED["--allow-secret"] = "sends what looks like a secret to a model"
    DEED["--human"] = "puts answers on record as those of real people"
    DEED["--sign"] = "signs with a person's key"
    DEED["--cancel"] = "cancels a run's batches"
    DEED["--pr"] = "pushes branches with their proof, and opens pull requests"
    DEED["--gate"] = "replaces the gate of a chain's step"
    SENDS = "sends a ledger, with every input and reply, to the git remote, where it cannot be erased"
    UNKNOWN = "may approve, sign, void, override, redact, calibrate, cancel or publish"
    # For each verb, the flags that decide.
    FLAGS["init"] = FLAGS["chain"] = "--(approved|allow-gate|allow-secret|sign)"
    FLAGS["run"] = FLAGS["init"] "|--cancel"
    FLAGS["review"] = FLAGS["init"] "|--pr"
    FLAGS["retry"] = FLAGS["init"] "|--gate"
    FLAGS["calibrate"] = "--(human|sign)"
    FLAGS["tally"] = "--sign"
    EXPANSION = "$"
    # Programs that do not run their arguments, and words that come before a command.
    set(INERT, "cat cd cp diff du echo egrep file gh git grep head jq less ls man mkdir mv printf rg rm sed stat " \
        "tail tee test touch tree type wc which [ [[")
    set(KEYWORD, "! { do elif else if then time until while")
    set(SHELL, ". ash bash cmd dash eval fish iex ksh parallel powershell pwsh sh source xargs zsh")
}

match($0, /[{,][ \t]*"command"[ \t]*:[ \t]*"/) {
    command = json_string(substr($0, RSTART + RLENGTH))
    bare = tolower(command)
    gsub(/\\\n|["'\\]/, "", bare)
    if (bare !~ /swarm|ledger/) exit
    named = bare ~ /allow.(gate|secret)|approve|void|override|redact|(--(human|sign|cancel|pr)|[^a-z]sync)([^a-z]|$)/
    examine(command, 0)
    # Text that one command prints or writes, another may run: read it all again, with nothing taken for mere text.
    if (deed == "" && runs_text) {
        wary = 1
        examine(command, 0)
    }
    if (deed == "" && runs_python && decides_in_python(bare)) deed = UNKNOWN
    if (deed != "") print deed
}

function set(members, names,    list, i) {
    for (i = split(names, list, " "); i > 0; i--) members[list[i]] = 1
}

function json_string(text) {
    gsub(/\\\\/, "\001", text)
    gsub(/\\"/, "\002", text)
    text = substr(text, 1, index(text, "\"") - 1)
    gsub(/\\n/, "\n", text)
    gsub(/\\t/, "\t", text)
    gsub(/\\r/, "", text)
    gsub(/\\\//, "/", text)
    gsub(/\002/, "\"", text)
    gsub(/\001/, "\\", text)
    return text
}

# Through the API, or through a list of arguments. The text has lost its quotes.
function decides_in_python(text) {
    return text ~ /(import|from) +ledger|(swarm|ledger) *,/ &&
        (text ~ /--approved|allow.(gate|secret)|confirm_secret|--(human|sign|cancel|pr)[^a-z]|calibrate.*human *=/ ||
         text ~ /approved *= *[^f ]|[(, \n](cancel|pr) *= *[^f =]|[(, \n](confirm|sign) *=|retry.*(gate *=|--gate)/ ||
         text ~ /(^|[^a-z_])((approve|void|override|redact) *[(,]|sync *[(,][ \n]*[^]) \n])/)
}

# The reader's place is global (TEXT, AT), so that a substitution goes on from where its command stands.
function examine(text, depth,    outer_text, outer_at) {
    outer_text = TEXT; outer_at = AT
    TEXT = text; AT = 1
    commands("", depth + 1)
    TEXT = outer_text; AT = outer_at
}

function commands(closer, depth,    words, n, c, word, ends, quoted, waiting, i) {
    if (depth > 12) {
        if (named) deed = UNKNOWN
        AT = length(TEXT) + 1
    }
    while ((c = substr(TEXT, AT, 1)) != "" && c != closer) {
        if (c == " " || c == "\t") AT++
        else if (substr(TEXT, AT, 2) == "\\\n") AT += 2
        else if (c == "#") rest_of_line()
        else if (c ~ /[<>]/ && substr(TEXT, AT + 1, 1) == "(") { AT += 2; commands(")", depth + 1) }
        else if (match(substr(TEXT, AT, 6), /^([0-9]*[<>]|&>)[<>&|-]*/)) {
            c = substr(TEXT, AT, RLENGTH)
            for (AT += RLENGTH; substr(TEXT, AT, 1) ~ /[ \t]/; AT++);
            i = AT
            word = read_word(closer, depth)
            if (c ~ /<<</) { if (wary) examine(word, depth) }
            else if (c ~ /<</) { ends[++waiting] = word; quoted[waiting] = AT - i != length(word) }
        } else if (c ~ /[\n;&|()]/) {
            AT++
            judge(words, n, depth); n = 0
            if (c == "(") commands(")", depth + 1)
            if (c == "\n") {
                for (i = 1; i <= waiting; i++) here_document(ends[i], quoted[i], depth)
                waiting = 0
            }
        } else words[++n] = read_word(closer, depth)
    }
    AT++
    judge(words, n, depth)
}

function rest_of_line(    from, c) {
    for (from = AT; (c = substr(TEXT, AT, 1)) != "" && c != "\n"; AT++);
    return substr(TEXT, from, AT - from)
}

function here_document(end, quoted, depth,    line) {
    while (AT <= length(TEXT)) {
        line = rest_of_line()
        AT++
        sub(/^\t+/, "", line)
        if (line == end) return
        if (wary) examine(line, depth)
        else if (!quoted && line ~ /\$\(|`/) { gsub(/"/, "", line); examine("echo \"" line "\"", depth) }
    }
}

# A word without its quotes. What only the shell can know, a variable or a substitution, keeps a `$` in it.
function read_word(closer, depth,    word, quote, c, after) {
    while ((c = substr(TEXT, AT, 1)) != "") {
        if (quote == "" && (c == closer || c ~ /[ \t\n;&|()<>]/)) break
        after = substr(TEXT, ++AT, 1)
        if (c == substr(quote, length(quote))) quote = ""
        else if (quote == "'") word = word c
        else if (c == "\\") {
            AT++
            if (quote == "$'") word = word EXPANSION
            else if (after != "\n") word = word (quote != "" && after !~ /["\\$`]/ ? c : "") after
        } else if (quote == "$'") word = word c
        else if (quote == "" && c ~ /["']/) quote = c
        else if (quote == "" && c == "$" && after ~ /["']/) { AT++; quote = after == "'" ? "$'" : after }
        else if (c == "$" && after == "(") { AT++; commands(")", depth + 1); word = word EXPANSION }
        else if (c == "`") { commands("`", depth + 1); word = word EXPANSION }
        else word = word c
    }
    return word
}

function program_name(word) {
    word = tolower(word)
    sub(/^.*[\/\\]/, "", word)
    sub(/\.(exe|cmd)$/, "", word)
    return word
}

function starts_swarm(word) {
    # An unquoted Windows path has lost its backslashes by now.
    return tolower(word) ~ /(swarm\.exe|scriptsswarm|ledger[\/\\]__main__\.py)$/ ||
        program_name(word) ~ /^(swarm|swarm[-_]ledger([@=].*)?|(-[a-z]*m)?ledger(\.__main__)?)$/
}

function inert(words, first, n,    i) {
    if (program_name(words[first]) == "git")
        for (i = first; i <= n; i++) if (words[i] ~ /^(-x|--exec|foreach|bisect)$/) return 0
    return program_name(words[first]) in INERT
}

# One simple command. Whatever comes first (env, sudo, uvx, timeout, ssh) may start swarm further on.
function judge(words, n, depth,    first, i, name) {
    for (first = 1; first <= n && (words[first] in KEYWORD || words[first] ~ /^[A-Za-z_][A-Za-z0-9_]*=/); first++)
        if (words[first] ~ /=.* /) examine(substr(words[first], index(words[first], "=") + 1), depth)
    if (first > n || (!wary && inert(words, first, n))) return
    for (i = first; i <= n && deed == ""; i++) {
        name = program_name(words[i])
        if (name in SHELL && (name != "." || i == first)) runs_text = 1
        if (i == first && name ~ /\.sh$/) runs_text = 1
        if (name ~ /^(i?python|py$|uv$)/) runs_python = 1
        if (starts_swarm(words[i]) || index(words[i], EXPANSION)) {
            deed = deed_of(words, i, n, starts_swarm(words[i]))
            if (i == first && starts_swarm(words[i])) return
        }
        if (deed == "" && words[i] ~ /[ \t\n]/) examine(words[i], depth)
    }
}

# What the words after words[at] have swarm do. `sure` is false where a variable may or may not name swarm.
function deed_of(words, at, n, sure,    i, verb) {
    for (i = at + 1; i <= n && words[i] ~ /^-/; i++)
        if (words[i] ~ /^(-d|--directory|--by)$/) i++
    verb = i <= n ? words[i] : ""
    if (i < n && words[i + 1] ~ /^(-h|--help)$/) return ""
    if (verb in DEED && verb !~ /^-/) return DEED[verb]
    if (verb == "sync") return names_a_run(words, i, n) ? SENDS : ""
    if (verb in FLAGS) return flagged(words, i, n, "(" FLAGS[verb] ")")
    if (!sure) return ""
    if (verb ~ /[$*?{]/) return named || at == 1 ? UNKNOWN : ""
    return verb == "" && named && wary ? UNKNOWN : ""
}

function flagged(words, at, n, flags,    i, flag) {
    for (i = at + 1; i <= n; i++) {
        flag = words[i]
        sub(/=.*/, "", flag)
        if (flag ~ "^" flags "$") return DEED[flag]
    }
    if (bare !~ flags "([^a-z]|$)") return ""
    for (i = at + 1; i <= n; i++) if (words[i] ~ /^\$/) return UNKNOWN
    return wary ? UNKNOWN : ""
}

# With no run, `sync` sends no ledger.
function names_a_run(words, at, n,    i) {
    for (i = 1; i < at; i++) if (program_name(words[i]) ~ /^(xargs|parallel)$/) return 1
    for (i = at + 1; i <= n; i++) {
        if (words[i] ~ /^(-d|--directory|--by)$/) i++
        else if (words[i] !~ /^-/) return 1
    }
    return 0
}

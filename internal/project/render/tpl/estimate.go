package tpl

import (
	"math"
	"reflect"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
)

// onlySelects are the functions that neither read nor copy all of what they are given.
var onlySelects = map[string]bool{
	"get": true, "hasKey": true, "dig": true, "unset": true, "first": true, "last": true, "default": true, "required": true, "coalesce": true,
	"ternary": true, "empty": true, "all": true, "any": true,
	"kindIs": true, "kindOf": true, "typeIs": true, "typeIsLike": true, "typeOf": true,
}

// baseName returns a function's name without sprig's must.
func baseName(name string) string {
	if rest, ok := strings.CutPrefix(name, "must"); ok {
		return strings.ToLower(rest[:1]) + rest[1:]
	}
	return name
}

// estimate is for the functions whose result or work can be far larger than what they are
// given. It must be known beforehand, because a failed allocation ends the program.
func estimate(name string, args []reflect.Value, given size) (result size, steps float64) {
	text := func(i int) string { return args[i].String() }
	length := func(i int) float64 { return float64(args[i].Len()) }
	number := func(i int) float64 { return float64(args[i].Int()) }
	count := func(i int, part string) float64 { return float64(strings.Count(text(i), part)) }
	switch name {
	case "repeat":
		result.bytes = number(0) * length(1)
	case "indent", "nindent":
		result.bytes = number(0) * (1 + count(1, "\n"))
	case "replace":
		result.bytes = count(2, text(0)) * length(1)
	case "wrapWith":
		// A line may be cut short at a space, but not two in a row.
		result.bytes = 2 * length(2) / max(number(0), 1) * length(1)
	case "join":
		result.bytes = given.items * length(0)
	case "split", "splitList":
		result.items = count(1, text(0))
	case "splitn":
		if result.items = count(2, text(0)); number(1) >= 0 {
			result.items = min(result.items, number(1))
		}
	case "fromJson":
		result.items, steps = count(0, ",")+count(0, "[")+count(0, "{"), length(0)
	case "until":
		result.items = math.Abs(number(0))
	case "untilStep":
		result.items = sequence(number(0), number(1), number(2))
	case "seq":
		result.items = seqItems(args[0].Interface().([]int))
	case "printf":
		result.bytes = formatted(text(0), args[1], given)
	case "uniq":
		steps = topItems(args[0]) * given.steps() / 2
	case "without":
		steps = length(1) * given.steps()
	case "trimAll", "trimall":
		steps = length(0) * length(1) / 1024
	case "toYaml", "deepCopy", "merge", "mergeOverwrite", "addf", "subf", "mulf", "divf", "semver", "semverCompare":
		steps = 20 * given.steps()
	case "snakecase", "camelcase", "kebabcase", "swapcase", "title", "untitle", "initials", "nospace":
		steps = given.bytes / 2
	case "derivePassword":
		// scrypt takes a tenth of a second.
		steps = maxSteps / 20
	case "regexMatch", "regexFind", "regexFindAll", "regexSplit", "regexReplaceAll", "regexReplaceAllLiteral":
		return estimateRegex(name, args)
	}
	return result, steps
}

func topItems(list reflect.Value) float64 {
	if list = list.Elem(); list.Kind() != reflect.Slice {
		return 0
	}
	return float64(list.Len())
}

func sequence(start, stop, step float64) float64 {
	// Near the largest integer, sprig's loop wraps round and never ends.
	if math.Abs(stop)+math.Abs(step) > 1<<62 {
		return math.Inf(1)
	} else if step == 0 {
		return 0
	}
	return (stop - start) / step
}

func seqItems(args []int) float64 {
	start, step := 1, 1
	switch len(args) {
	case 3:
		start, step = args[0], args[1]
	case 2:
		start = args[0]
	case 1:
	default:
		return 0
	}
	return math.Abs(sequence(float64(start), float64(args[len(args)-1]), float64(step)))
}

var (
	verb   = regexp.MustCompile(`%[-+# .*\d\[\]]+`)
	digits = regexp.MustCompile(`\d+`)
)

// formatted bounds what widths and reused arguments add to printf's result.
func formatted(format string, args reflect.Value, given size) (bytes float64) {
	const widest = 1e6
	starred := 0.0
	for _, arg := range parts(args) {
		if arg = arg.Elem(); arg.CanInt() {
			starred = max(starred, min(math.Abs(float64(arg.Int())), widest))
		}
	}
	// A width applies to each item of a list, and to each key too.
	padded := 1 + 2*(given.items-float64(args.Len()))
	for _, flags := range verb.FindAllString(format, maxItems) {
		width := starred * float64(strings.Count(flags, "*"))
		for _, written := range digits.FindAllString(flags, -1) {
			n, _ := strconv.ParseFloat(written, 64)
			width += n
		}
		if bytes += width * padded; strings.Contains(flags, "[") {
			bytes += given.bytes
		}
	}
	if strings.Count(format, "%") > maxItems {
		return math.Inf(1)
	}
	return bytes
}

func estimateRegex(name string, args []reflect.Value) (result size, steps float64) {
	pattern, subject := args[0].String(), args[1].String()
	if steps = 20 * float64(len(pattern)); steps > maxSteps {
		return result, steps
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return result, steps
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return result, steps
	}
	steps += float64(len(program.Inst)) * (10 + float64(len(subject))/4)
	compiled, err := regexp.Compile(pattern)
	if err != nil || steps > maxSteps || name == "regexMatch" || name == "regexFind" {
		return result, steps
	}
	result.items = float64(len(compiled.FindAllStringIndex(subject, maxItems+1)))
	if replacement := args[2]; replacement.Kind() == reflect.String {
		result.bytes = result.items*float64(replacement.Len()) + float64(strings.Count(replacement.String(), "$"))*float64(len(subject))
	}
	return result, steps + result.items*callSteps
}

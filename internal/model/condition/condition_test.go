package condition

import (
	"fmt"
	"strings"
	"testing"
)

func TestCompileSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		" ":                              "it is empty",
		"object.a ==":                    "Syntax error",
		"self.a":                         "undeclared reference to 'self', at column 1",
		"true &&\n  nodes == 'a'":        "at column 3 of its line 2",
		"node":                           "must be true or false, and is of type string",
		"node > 1":                       "no matching overload",
		"node.matches('(')":              "invalid matches argument",
		"duration('1d') > object.a":      "invalid duration argument",
		strings.Repeat("(", 1000) + "1)": "recursion",
	} {
		if _, err := Compile(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}

func TestHolds(t *testing.T) {
	many := make([]any, 200)
	object := map[string]any{"count": int64(3), "ratio": 0.5, "on": true, "name": "W1", "none": nil, "many": many}
	for text, want := range map[string]string{
		"object.count - 1 >= 2":               "true <nil>",
		"object.ratio < 1":                    "true <nil>",
		"object.on":                           "true <nil>",
		"object.name.lowerAscii() != node":    "false <nil>",
		"has(object.gone) && object.gone > 1": "false <nil>",
		"object.?a.?b.orValue(0) == 0":        "true <nil>",
		"object.gone > 1":                     "false no such key: gone",
		"object.count":                        "false it must be true or false, and is of type int",
		"object.none":                         "false it must be true or false, and is of type null_type",
		"object.count / 0 == 1":               "false division by zero",
		"object.many.all(a, object.many.all(b, object.many.all(c, a == c)))": "false it takes more than 1000000 steps",
	} {
		expression, err := Compile(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got := fmt.Sprint(expression.Holds(object, "w1")); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

package importer

import "testing"

func TestTerminateKeepsTheValues(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "",
		"a: 1":                   "a: 1\n",
		"a: |\n  x\n":            "a: |\n  x\n",
		"a: |\n  x":              "a: |-\n  x\n",
		"a: |-\n  x":             "a: |-\n  x\n",
		"a: |+ # why\n  x":       "a: |- # why\n  x\n",
		"a: |2+\n   x":           "a: |2-\n   x\n",
		"- >\n  x\n  y":          "- >-\n  x\n  y\n",
		"a: |\n  x\nb: 1":        "a: |\n  x\nb: 1\n",
		"a: |\n  x\nb: |\n  y":   "a: |\n  x\nb: |-\n  y\n",
		"a: |\n  ls |\n  wc -l":  "a: |-\n  ls |\n  wc -l\n",
		"a: 1\n---\nb: |\n  end": "a: 1\n---\nb: |-\n  end\n",
	} {
		if got := Terminate(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

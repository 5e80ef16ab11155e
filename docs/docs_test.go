// Package docs keeps the manual true. go test ./docs -update rewrites the files
// that are made from the code.
package docs

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/spec"
)

var update = flag.Bool("update", false, "rewrite the generated files")

func generated(t *testing.T, name string, want []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(name, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(read(t, name), want) {
		t.Errorf("docs/%s is out of date: run make generate", name)
	}
}

func read(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestTheSchemaIsCurrent(t *testing.T) {
	schema, err := spec.JSONSchema()
	if err != nil {
		t.Fatal(err)
	}
	generated(t, "cluster.schema.json", schema)
}

const findingsHead = `<!-- Made from internal/base/finding by make generate. Do not edit. -->

# Finding codes

Every finding has one of these codes. A code is never renamed or reused. Only an error stops the work, and
accepting an error turns it into a warning. The second column says how that can be done:

- **run**: with ` + "`--accept CODE`" + `, for one run.
- **run or file**: with that flag, or for good with ` + "`accept: [CODE]`" + ` in the cluster file.
- **silence**: in either way, but only to hide the code's warnings and notes. Accepting a **run or file** code hides those too.
- **no**: it cannot be accepted.

| Code | Accept | Meaning |
|---|---|---|
`

func TestEveryFindingCodeIsListed(t *testing.T) {
	ways := map[finding.Consent]string{
		finding.Never: "no", finding.ForOneRun: "run", finding.ForGood: "run or file", finding.Advice: "silence",
	}
	kinds := finding.Kinds()
	slices.SortFunc(kinds, func(a, b finding.Kind) int { return cmp.Compare(a.Code, b.Code) })
	page := []byte(findingsHead)
	for i, kind := range kinds {
		if i > 0 && kinds[i-1].Code == kind.Code {
			t.Errorf("%s is defined twice", kind.Code)
		}
		if kind.Summary == "" || ways[kind.Consent] == "" {
			t.Errorf("%s has no summary, or a way to accept it that the page does not explain", kind.Code)
		}
		page = fmt.Appendf(page, "| `%s` | %s | %s |\n", kind.Code, ways[kind.Consent], strings.ReplaceAll(kind.Summary, "|", `\|`))
	}
	generated(t, "reference/findings.md", page)
}

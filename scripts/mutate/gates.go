package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// In these packages, each exported function that returns findings is a gate.
var gatePackages = []string{"gate", "ceph", "network"}

// folders has those of the packages that are not at the top of internal.
var folders = map[string]string{"ceph": "gate/ceph", "network": "nodeconfig/network"}

// guards are the gates that no signature gives away, each with what it does when it is out.
var guards = map[string]string{
	// The proof of a wipe: one never sees it, and the other always does.
	"gate.Unwiped": "return slices.Sorted(maps.Keys(partitions)), true",
	"gate.Wiped":   "return true",

	"plan.access":          "return nil",
	"plan.gateDisruptions": "return",
	"plan.guard":           "return",
	"plan.guardIdentity":   "return",
	"plan.guardKeys":       "return",
	"plan.hazards":         "return",
	"plan.heldByAnother":   "return finding.Finding{}, false",
	"plan.keepOffRestore":  "return",
	"plan.matchesFile":     "return true",

	// The gates of a disruption, asked again on fresh facts.
	"execute.claim": "return nil",
	// What is asked at the last moment before an install, a removal or a restore.
	"execute.allCleared": `return "", nil`,
	"execute.awaitDead":  "return nil",
	"execute.checkDisks": "return nil",
	"execute.stillGone":  "return nil",
	// The grounds of any act that cannot be undone.
	"execute.staysDrained":  "return nil",
	"execute.staysSilent":   "return nil",
	"execute.gatesStayOpen": "return nil",
	"execute.share":         "return o.record(ctx)",
	"execute.hookAddress":   "return o.spec.Address",
	// The proofs that follow an install and a removal's reset, and what stands in for the gates without a cluster.
	"execute.verifyBoot":   "return nil",
	"execute.finishWipe":   "return nil",
	"execute.unjoinedGate": "return nil",
	// No member leaves without a snapshot.
	"execute.snapshotEtcd": "return nil",
}

// gate is a function that can be taken out.
type gate struct {
	// name is the package's and the function's, such as gate.Quorum.
	name, dir string
	file      *source
	decl      *ast.FuncDecl
	// codes are the Go names of the finding codes that it can give.
	codes []string
}

func (g *gate) String() string { return g.name }

// source is a parsed file.
type source struct {
	path string
	text []byte
	tree *ast.File
}

func (s *source) offset(pos token.Pos) int { return int(pos - s.tree.FileStart) }

func (s *source) functions() (all []*ast.FuncDecl) {
	for _, decl := range s.tree.Decls {
		if function, ok := decl.(*ast.FuncDecl); ok {
			all = append(all, function)
		}
	}
	return all
}

// parseDir reads either a folder's tests or its other files.
func parseDir(dir string, tests bool) (files []*source, err error) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no Go files: run this from the root of the repository", dir)
	}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") != tests {
			continue
		}
		file := &source{path: path}
		if file.text, err = os.ReadFile(path); err != nil {
			return nil, err
		}
		if file.tree, err = parser.ParseFile(token.NewFileSet(), path, file.text, parser.SkipObjectResolution); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func findGates() (gates []*gate, err error) {
	packages, missing := slices.Clone(gatePackages), maps.Clone(guards)
	for _, name := range slices.Sorted(maps.Keys(guards)) {
		if pkg, _, _ := strings.Cut(name, "."); !slices.Contains(packages, pkg) {
			packages = append(packages, pkg)
		}
	}
	for _, pkg := range packages {
		dir := "internal/" + cmp.Or(folders[pkg], pkg)
		files, err := parseDir(dir, false)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			for _, decl := range file.functions() {
				name := pkg + "." + decl.Name.Name
				if guards[name] != "" || slices.Contains(gatePackages, pkg) && decl.Name.IsExported() && findingsResult(decl) >= 0 {
					gates = append(gates, &gate{name: name, dir: dir, file: file, decl: decl, codes: codesOf(decl, files)})
					delete(missing, name)
				}
			}
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("the source no longer has %v: correct the list of guards", slices.Sorted(maps.Keys(missing)))
	}
	return gates, nil
}

// findingsResult returns which field of a function's results has findings, or -1.
func findingsResult(decl *ast.FuncDecl) int {
	if decl.Type.Results == nil {
		return -1
	}
	return slices.IndexFunc(decl.Type.Results.List, func(field *ast.Field) bool {
		kind := types.ExprString(field.Type)
		return kind == "finding.List" || kind == "finding.Finding"
	})
}

// codesOf follows a function's calls through its package, by name alone. The nearest codes come first.
func codesOf(start *ast.FuncDecl, files []*source) (codes []string) {
	unvisited := map[string][]*ast.FuncDecl{}
	for _, file := range files {
		for _, decl := range file.functions() {
			unvisited[decl.Name.Name] = append(unvisited[decl.Name.Name], decl)
		}
	}
	for queue := []*ast.FuncDecl{start}; len(queue) > 0; queue = queue[1:] {
		ast.Inspect(queue[0].Body, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.SelectorExpr:
				if types.ExprString(node.X) == "finding" && !slices.Contains(codes, node.Sel.Name) {
					codes = append(codes, node.Sel.Name)
				}
			case *ast.Ident:
				queue = append(queue, unvisited[node.Name]...)
				delete(unvisited, node.Name)
			}
			return true
		})
	}
	return codes
}

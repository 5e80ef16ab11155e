package recording

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// usage is what talward's source asks of the Talos API.
type usage struct {
	// types are resources, such as block.Disk. calls are the client's methods.
	types, calls, files map[string]bool
	// names is every selector in the files that talk to Talos, which takes in each field that they read.
	names map[string]bool
}

// scanProduct reads the package talos, and any other that has a Talos or COSI client.
func scanProduct(t *testing.T) usage {
	t.Helper()
	u := usage{types: map[string]bool{}, calls: map[string]bool{}, files: map[string]bool{}, names: map[string]bool{}}
	const root = "../.."
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{"lab", "testenv", "testdata"}, entry.Name()) {
			return fs.SkipDir
		} else if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err == nil {
			u.add(source)
		}
		return err
	})
	if err != nil || !u.types["block.Disk"] || !u.calls["ServiceList"] || !u.files[bootID] {
		t.Fatalf("the scan no longer finds what talward reads: %v", err)
	}
	return u
}

// addType takes a resource from a name such as block.DiskType or block.NewDisk.
func (u usage) addType(name string) {
	if kind, isType := strings.CutSuffix(name, "Type"); isType {
		u.types[kind] = true
	} else if from, kind, isNew := strings.Cut(name, ".New"); isNew {
		u.types[from+"."+kind] = true
	}
}

func (u usage) add(source *ast.File) {
	resources, talks := map[string]string{}, source.Name.Name == "talos"
	for _, imported := range source.Imports {
		from, _ := strconv.Unquote(imported.Path.Value)
		talks = talks || strings.HasSuffix(from, "/machinery/client") || strings.HasSuffix(from, "/runtime/pkg/safe")
		if strings.Contains(from, "/machinery/resources/") && imported.Name != nil {
			resources[imported.Name.Name] = path.Base(from)
		} else if strings.Contains(from, "/machinery/resources/") {
			resources[path.Base(from)] = path.Base(from)
		}
	}
	qualified := func(expression ast.Expr) string {
		if selector, ok := expression.(*ast.SelectorExpr); ok {
			if from, ok := selector.X.(*ast.Ident); ok && resources[from.Name] != "" {
				return resources[from.Name] + "." + selector.Sel.Name
			}
		}
		return ""
	}
	ast.Inspect(source, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.IndexExpr:
			if pointer, ok := node.Index.(*ast.StarExpr); ok && qualified(pointer.X) != "" {
				u.types[qualified(pointer.X)] = true
			}
		case *ast.SelectorExpr:
			u.names[strings.TrimPrefix(node.Sel.Name, "Get")] = true
			u.addType(qualified(node))
			on, ok := node.X.(*ast.SelectorExpr)
			if ok && (on.Sel.Name == "client" || strings.HasSuffix(on.Sel.Name, "Client")) && !strings.HasSuffix(node.Sel.Name, "Client") {
				u.calls[node.Sel.Name] = true
			}
		case *ast.BasicLit:
			if text, _ := strconv.Unquote(node.Value); strings.HasPrefix(text, "/proc/") || strings.HasPrefix(text, "/sys/") {
				u.files[text] = true
			}
		}
		return talks
	})
}

// goName is a list's resource type as the source spells it, or the name of another probe's method.
func (p probe) goName() string {
	if p.kind == nil {
		return path.Base(p.method)
	}
	kind := reflect.TypeOf(p.kind).Elem()
	// Most are aliases of a generic type, whose last argument is named after them.
	return strings.TrimSuffix(path.Base(kind.String()), "Extension]")
}

// covers reports whether talward asks what a probe does.
func (u usage) covers(p probe) bool {
	return p.form != asResources && p.form != asReplies || u.types[p.goName()] || u.calls[p.goName()]
}

// unprobed are the client's methods that talward calls and that have no probe of that name.
var unprobed = map[string]string{
	"Close":              "it is no call",
	"COSI":               "the resources are probed by type",
	"LS":                 "it is the client's name for List",
	"Reboot":             "no request is harmless",
	"ResetGeneric":       "no request is harmless",
	"UpgradeWithOptions": "no request is harmless",
	"EtcdLeaveCluster":   "no request is harmless",
	"EtcdRecover":        "no request is harmless",
	"EtcdSnapshot":       "the reply holds every Secret",
	"ImagePull":          "talward calls it only on Talos 1.12, which is not recorded",
}

func TestAllThatTalwardAsksIsProbed(t *testing.T) {
	u := scanProduct(t)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(u.types)), slices.Sorted(maps.Keys(u.calls))) {
		if unprobed[name] == "" && !slices.ContainsFunc(probes, func(p probe) bool { return p.goName() == name }) {
			t.Errorf("talward uses %s: add it to probes, or to unprobed with the reason", name)
		}
	}
	for name := range u.files {
		if !slices.ContainsFunc(probes, func(p probe) bool { return strings.HasPrefix(p.key, name) }) {
			t.Errorf("talward reads %s: add it to probes", name)
		}
	}
}

package check

import (
	"regexp"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// expressions finds a selector that uses a variable which Talos declares when it
// validates the config, and does not have when it evaluates the selector.
func (c *checker) expressions(s Subject) {
	for _, volume := range s.Config.Volumes() {
		if volume.Whole && uses(volume.Selector, "system_disk") {
			c.report(s, volume.Selector,
				finding.SelectorUnusable.Errorf("Talos evaluates the selector of a whole-disk volume without system_disk, so %s would never be made",
					volume.Field()).
					Fixf("pick the disk by its own fields, such as disk.serial, disk.model or disk.size"))
		}
	}
	for _, selector := range s.Config.Find("UnattendedInstallConfig.provisioning.diskSelector.match") {
		if onlySystemDisk(selector) {
			c.report(s, selector,
				finding.SelectorUnusable.Errorf("system_disk is false for every disk when Talos picks the install disk, so %s matches none",
					selector.Field()).
					Fixf("set install.disk in the cluster file, such as install: {disk: {serial: S4EWNX0R123456}}"))
		}
	}
}

// selectorPlaces are where a config has a CEL selector, apart from its volumes' disks.
var selectorPlaces = []string{
	"LinkAliasConfig.selector.match", "UnattendedInstallConfig.provisioning.diskSelector.match",
	"ExistingVolumeConfig.discovery.volumeSelector.match",
	"LVMVolumeGroupConfig.provisioning.volumeSelector.match", "RAIDArrayConfig.provisioning.volumeSelector.match",
}

// patterns finds a selector whose pattern Talos reads only when it evaluates it.
func (c *checker) patterns(s Subject) {
	var selectors []machineconfig.Value
	for _, volume := range s.Config.Volumes() {
		selectors = append(selectors, volume.Selector)
	}
	for _, place := range selectorPlaces {
		selectors = append(selectors, s.Config.Find(place)...)
	}
	for _, selector := range selectors {
		if text := selector.Text(); !strings.Contains(text, "matches") && !strings.Contains(text, "glob") {
			continue
		}
		for _, part := range partsOf(selector, ast.KindMatcher(ast.CallKind)) {
			call := part.AsCall()
			if len(call.Args()) == 0 {
				continue
			}
			last, _ := call.Args()[len(call.Args())-1].AsLiteral().(types.String)
			switch _, err := regexp.Compile(string(last)); {
			case call.FunctionName() == "matches" && err != nil:
				c.report(s, selector, finding.SelectorUnusable.Errorf("%s fails when Talos evaluates it, because %q is no regular expression",
					selector.Field(), last).
					Fixf("write .* for any text, or use contains or startsWith"))
			case call.FunctionName() == "glob" && strings.Contains(string(last), "*") && call.Args()[0].Kind() != ast.LiteralKind:
				c.report(s, selector, finding.SelectorUnusable.Errorf("glob takes its pattern first, so in %s the star of %q matches only a star",
					selector.Field(), last).
					Fixf("swap the two arguments"))
			}
		}
	}
}

// uses reports whether an expression reads a variable.
func uses(expression machineconfig.Value, variable string) bool {
	return len(partsOf(expression, func(e ast.NavigableExpr) bool { return e.AsIdent() == variable })) > 0
}

func partsOf(expression machineconfig.Value, wanted ast.ExprMatcher) []ast.NavigableExpr {
	env, err := cel.NewCustomEnv()
	if err != nil {
		return nil
	}
	tree, issues := env.Parse(expression.Text())
	if issues.Err() != nil {
		return nil
	}
	return ast.MatchDescendants(ast.NavigateAST(tree.NativeRep()), wanted)
}

package check

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/machineconfig"
)

// expressions finds a selector that uses a variable which Talos declares when it
// validates the config, and does not have when it evaluates the selector.
func (c *checker) expressions(s Subject) {
	for _, volume := range s.Config.Volumes() {
		if volume.Whole && uses(volume.Selector, "system_disk") {
			c.report(s, volume.Selector, finding.SelectorUnusable.Errorf("Talos evaluates the selector of a whole-disk volume without system_disk, so %s would never be made", volume.Field()).
				Fixf("pick the disk by its own fields, such as disk.serial, disk.model or disk.size"))
		}
	}
	for _, selector := range s.Config.Find("UnattendedInstallConfig.provisioning.diskSelector.match") {
		if onlySystemDisk(selector) {
			c.report(s, selector, finding.SelectorUnusable.Errorf("system_disk is false for every disk when Talos picks the install disk, so %s matches none", selector.Field()).
				Fixf("set install.disk in the cluster file, such as install: {disk: {serial: S4EWNX0R123456}}"))
		}
	}
}

// uses reports whether an expression reads a variable.
func uses(expression machineconfig.Value, variable string) bool {
	env, err := cel.NewCustomEnv()
	if err != nil {
		return false
	}
	tree, issues := env.Parse(expression.Text())
	return issues.Err() == nil && len(ast.MatchDescendants(ast.NavigateAST(tree.NativeRep()), func(e ast.NavigableExpr) bool { return e.AsIdent() == variable })) > 0
}

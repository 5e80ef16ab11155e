package journal

import (
	"slices"

	"github.com/talward/talward/internal/shell"
)

// Command returns the command that carries an open operation on, with the choices that it began with.
func (e Entry) Command() string {
	verb, operand, flags := []string{string(e.Operation)}, e.Node, []string(nil)
	switch {
	case e.Backup != nil:
		verb, operand = []string{"etcd", "restore"}, e.Backup.Path
	case e.Operation == Install || e.Operation == Upgrade:
		verb = []string{string(Apply)}
	case e.SameMachine && e.Operation == Replace:
		flags = []string{"--same-machine"}
	}
	for _, d := range e.Disks {
		if d.Name != "" && (e.Operation == Remove || e.Operation == Replace) {
			flags = append(flags, "--wipe-disk", d.Name)
		}
	}
	command := slices.Concat([]string{"talward"}, verb)
	if shell.Operand(operand) != shell.Word(operand) {
		return shell.Command(slices.Concat(command, flags)...) + " " + shell.Operand(operand)
	}
	return shell.Command(slices.Concat(command, []string{operand}, flags)...)
}

// CommandForStray returns the command that ends what is open on a node that the file lacks, if
// anything is, and takes it out of the cluster.
func (e Entry) CommandForStray(node string) string {
	if e.Open() && e.Backup != nil {
		return e.Command()
	}
	return Entry{Node: node, Operation: Remove, Disks: e.Disks}.Command()
}

package journal

import (
	"slices"

	"github.com/talward/talward/internal/base/shell"
)

// Command returns the command that carries an open operation on, with the choices that it began with.
func (e Entry) Command() string {
	verb, flags := e.Operation, []string(nil)
	switch {
	case e.Backup != nil:
		return e.Backup.Command()
	case e.Operation == Install || e.Operation == Upgrade:
		verb = Apply
	case e.SameMachine && e.Operation == Replace:
		flags = []string{"--same-machine"}
	}
	for _, d := range e.Disks {
		if d.Name != "" && (e.Operation == Remove || e.Operation == Replace) {
			flags = append(flags, "--wipe-disk", d.Name)
		}
	}
	if shell.Operand(e.Node) != shell.Word(e.Node) {
		return shell.Command(slices.Concat([]string{"talward", string(verb)}, flags)...) + " " + shell.Operand(e.Node)
	}
	return shell.Command(slices.Concat([]string{"talward", string(verb), e.Node}, flags)...)
}

// Command returns the command that restores the backup.
func (b *Backup) Command() string { return "talward etcd restore " + shell.Operand(b.Path) }

// CommandForStray returns the command that ends what is open on a node that the file lacks, if
// anything is, and takes it out of the cluster.
func (e Entry) CommandForStray(node string) string {
	if e.Open() && e.Backup != nil {
		return e.Command()
	}
	return Entry{Node: node, Operation: Remove, Disks: e.Disks}.Command()
}

package lab

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Tasks lists, in Talos's order, where the installer and each sequence can be made to
// fail. All that comes before that task has been done by then.
var Tasks = map[string][]string{
	"installer": {"preflight", "partition", "format", "bootloader", "efivars", "bootEntry", "meta"},
	"install":   {"env", "meta", "saveMeta", "volumeFinalize", "stopEverything", "kexec"},
	"upgrade": {
		"drain", "cleanup", "dbus", "stopServices", "unmount", "unmountBind", "unmountSystem",
		"volumeFinalize", "meta", "kexec", "stopEverything",
	},
	"reset": {
		"dbus", "leave", "preReset", "unmountSystem", "kexec", "forceCleanup", "wipe",
		"STATE", "EPHEMERAL", "systemDisk", "lastSystemDisk", "userDisk", "lastUserDisk",
	},
}

// FailAt returns the name of the action that makes the next run of a sequence fail at a task.
func FailAt(sequence, task string) string { return "fail-" + sequence + "-at-" + task }

// failureAction is the action of a name that FailAt gives.
func failureAction(name string) (Action, bool) {
	sequence, task, _ := strings.Cut(strings.TrimPrefix(name, "fail-"), "-at-")
	return Action{run: failNext(sequence, task)}, name == FailAt(sequence, task) && slices.Contains(Tasks[sequence], task)
}

func failNext(sequence, task string) func(context.Context, *machine) error {
	return func(_ context.Context, m *machine) error {
		m.lab.locked(func() {
			if m.failsAt == nil {
				m.failsAt = map[string]string{}
			}
			m.failsAt[sequence] = task
		})
		return nil
	}
}

// reach goes through some tasks of a sequence, and uses up a failure that is set for one of them.
func (m *machine) reach(sequence string, tasks ...string) error {
	task := m.failsAt[sequence]
	if !slices.Contains(tasks, task) {
		return nil
	}
	delete(m.failsAt, sequence)
	return fmt.Errorf("%s failed: input/output error", task)
}

// pass is reach for a caller that does not hold the lab's lock.
func (m *machine) pass(sequence string, tasks ...string) error {
	return under(m.lab, func() error { return m.reach(sequence, tasks...) })
}

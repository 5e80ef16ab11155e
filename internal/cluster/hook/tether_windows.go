package hook

import (
	"errors"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// start starts a command so that neither it nor what it starts outlives talward. The function
// that it returns kills what is left of them, or with spare lets that run on.
func start(command *exec.Cmd) (end func(spare bool), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	limit := func(flags uint32) error {
		var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
		limits.BasicLimitInformation.LimitFlags = flags
		_, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
			uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
		return err
	}
	end = func(spare bool) {
		if spare {
			_ = limit(0)
		}
		_ = windows.CloseHandle(job)
	}
	if err = limit(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err == nil {
		err = command.Start()
	}
	if err != nil {
		end(false)
		return nil, err
	}
	var assigned error
	err = command.Process.WithHandle(func(process uintptr) { assigned = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	if err = errors.Join(err, assigned); err != nil {
		_ = command.Process.Kill()
		_ = command.Wait()
		end(false)
		return nil, err
	}
	return end, nil
}

package parent

import "golang.org/x/sys/unix"

const zombie = 5 // SZOMB in <sys/proc.h>

// started tells a process from a later one with its id.
type started struct {
	pid int
	at  unix.Timeval
}

func open(pid int) (process, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return nil, ErrGone
	}
	return started{pid, info.Proc.P_starttime}, nil
}

func (p started) alive() bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", p.pid)
	return err == nil && info.Proc.P_stat != zombie && info.Proc.P_starttime == p.at
}

func (started) close() {}

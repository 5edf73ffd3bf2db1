package addrspace

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
)

// stderrVariable tells the child which descriptor is the user's standard error.
// Its descriptor 2, where the runtime reports a crash, leads to the parent.
const stderrVariable = "LOUPE_CONTAINED_STDERR"

var exhausted = regexp.MustCompile(`(?m)^(fatal error|runtime(/cgo)?): .*(out of memory|cannot allocate memory|pthread_create failed|failed to create new OS thread)`)

// Contain returns main's exit status. Under a limit it runs the program again as
// a child, which calls main. If one allocation passes the limit, however it
// arose, the child dies and the error is [ErrExhausted].
func Contain(ctx context.Context, main func() int) (int, error) {
	fd, err := strconv.Atoi(os.Getenv(stderrVariable))
	if err == nil {
		defer runtime.KeepAlive(os.Stderr) // or the collector would close descriptor 2
		os.Stderr = os.NewFile(uintptr(fd), "/dev/stderr")
		return main(), nil
	}
	_, limited := Free()
	if !limited {
		return main(), nil
	}
	fd, err = syscall.Dup(syscall.Stderr)
	if err != nil {
		return main(), nil
	}
	var crash bytes.Buffer
	child := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	child.Env = append(os.Environ(), stderrVariable+"="+strconv.Itoa(fd))
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, &crash
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	runtime.LockOSThread() // that signal comes when this thread ends
	if child.Start() != nil {
		return main(), nil
	}
	_ = child.Wait() // the state says how it ended
	if !child.ProcessState.Success() && exhausted.Match(crash.Bytes()) {
		return 0, ErrExhausted
	}
	_, _ = crash.WriteTo(os.Stderr)
	state := child.ProcessState.Sys().(syscall.WaitStatus)
	if state.Signaled() {
		return 128 + int(state.Signal()), nil
	}
	return state.ExitStatus(), nil
}

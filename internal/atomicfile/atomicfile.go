// Package atomicfile makes a file appear whole or not at all: it is written
// beside its place under another name, and then renamed.
package atomicfile

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
)

// WriteFile is [Write] for contents that are already in memory.
func WriteFile(path string, data []byte) error {
	return Write(context.Background(), path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Write replaces the file at path with what write writes, keeping its
// permissions. If write fails or ctx ends, the old file stays and the unfinished
// one is removed at once. A link is followed, even to a file that is not there yet.
// A device or a pipe cannot be replaced, so it is written directly.
func Write(ctx context.Context, path string, write func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		f, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(buffered(f, write), f.Close())
	}
	path, err = follow(path)
	if err != nil {
		return err
	}
	// os.CreateTemp would ignore the umask, and make the file private.
	f, err := os.OpenFile(filepath.Join(filepath.Dir(path), fmt.Sprintf(".loupe-%x", rand.Uint64())), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	discard := func() {
		_ = f.Close() // Windows cannot remove an open file
		_ = os.Remove(f.Name())
	}
	defer discard()
	defer context.AfterFunc(ctx, discard)()
	if old != nil {
		_ = f.Chmod(old.Mode().Perm()) // some file systems have no permissions
	}
	if err = buffered(f, write); err == nil {
		err = errors.Join(f.Sync(), f.Close())
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return err
	}
	err = os.Rename(f.Name(), path)
	if err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// follow returns the place that path leads to, with no link in it. The file itself need not exist.
func follow(path string) (string, error) {
	const mostLinks = 40
	place := path
	for range mostLinks {
		dir, name := filepath.Split(place)
		dir, err := filepath.EvalSymlinks(cmp.Or(dir, "."))
		if err != nil {
			return "", fmt.Errorf("cannot write %s: %w", path, err)
		}
		place = filepath.Join(dir, name)
		target, err := os.Readlink(place)
		if err != nil {
			return place, nil
		}
		place = target
		if !filepath.IsAbs(target) {
			place = dir + string(filepath.Separator) + target // Join would take ".." before the links above it
		}
	}
	return "", fmt.Errorf("cannot write %s: its links form a loop", path)
}

// syncDir makes a rename in dir outlast a loss of power, where the system has a way.
func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err == nil {
		err = errors.Join(d.Sync(), d.Close())
	}
	// Windows denies it, as does a folder that cannot be read; some file systems lack it.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}

func buffered(f *os.File, write func(io.Writer) error) error {
	w := bufio.NewWriterSize(f, 1<<16)
	if err := write(w); err != nil {
		return err
	}
	return w.Flush()
}

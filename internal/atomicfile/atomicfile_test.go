package atomicfile

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func holds(t *testing.T, path, want string, files int) {
	t.Helper()
	entries, _ := os.ReadDir(filepath.Dir(path))
	if got, _ := os.ReadFile(path); string(got) != want || len(entries) != files {
		t.Errorf("the file holds %.20q among %d files, want %q among %d", got, len(entries), want, files)
	}
}

func TestAnUnfinishedFileIsNotLeft(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	if err := WriteFile(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, want := range []error{io.ErrUnexpectedEOF, context.Canceled} {
		err := Write(ctx, path, func(w io.Writer) error {
			_, err := w.Write(make([]byte, 1<<20))
			if errors.Is(want, context.Canceled) {
				cancel()
				return err
			}
			return want
		})
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		holds(t, path, "old", 1)
	}
}

func TestLinksAndPermissionsAreKept(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "out"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Symlink(path, link)); err != nil {
		t.Skip(err)
	}
	before, _ := os.Stat(path)
	if err := WriteFile(link, []byte("new")); err != nil {
		t.Fatal(err)
	}
	holds(t, path, "new", 2)
	if after, _ := os.Stat(path); after.Mode() != before.Mode() {
		t.Errorf("the mode went from %v to %v", before.Mode(), after.Mode())
	}
}

func TestALinkToANewFileIsFollowed(t *testing.T) {
	dir := t.TempDir()
	at := func(path string) string { return filepath.Join(dir, path) }
	err := errors.Join(os.MkdirAll(at("runs/today"), 0o700), os.Symlink("runs/today", at("latest")),
		os.Symlink("../out", at("runs/today/link")), os.Symlink("latest/link", at("first")), os.Symlink("loop", at("loop")))
	if err != nil {
		t.Skip(err)
	}
	err = WriteFile(at("first"), []byte("new"))
	if err != nil {
		t.Fatal(err)
	}
	holds(t, at("runs/out"), "new", 2)
	holds(t, at("first"), "new", 4)
	if WriteFile(at("loop"), nil) == nil {
		t.Error("a loop of links was replaced")
	}
}

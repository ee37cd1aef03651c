package rows

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
)

// relinkIndex updates an earlier job's index that the group has just set aside, so that its lines follow the recordings
// that were set aside too. earlier is the index's old name. newName returns a row file's new name, or "" if the file
// has not moved.
func relinkIndex(group *atomicfile.Group, earlier string, newName func(old string) string) error {
	path := group.KeptAs(earlier)
	if path == "" {
		return nil
	}
	old, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = old.Close() }()
	fresh, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithExistingPermissions())
	if err != nil {
		return atomicfile.WriteError(path, err)
	}
	defer func() { _ = fresh.Cleanup() }()

	out := bufio.NewWriter(fresh)
	names := map[string]string{}
	anyMoved := false
	err = copyLines(out, old, func(line jsonline.Index) string {
		name, known := names[line.File]
		if !known {
			name = cmp.Or(newName(line.File), line.File)
			names[line.File] = name
			anyMoved = anyMoved || name != line.File
		}
		return name
	})
	// A killed job may have left half a line. After any other error the file may not be an index, so it stays as it is.
	isCopied := err == nil || errors.Is(err, io.ErrUnexpectedEOF)
	if !isCopied || !anyMoved {
		return nil
	}
	if err := out.Flush(); err != nil {
		return atomicfile.WriteError(path, err)
	}
	return atomicfile.WriteError(path, fresh.CloseAtomicallyReplace())
}

// relinkPartialIndex is relinkIndex for an index that an earlier job left partial. It also sets aside the partial
// recordings that the index names, unless that has been done.
func relinkPartialIndex(group *atomicfile.Group, path string) error {
	return relinkIndex(group, atomicfile.PartialName(path), func(name string) string {
		// The lines of a stopped job have a file's partial name. Those of a killed job have the final name.
		extension := filepath.Ext(name)
		output := strings.TrimSuffix(strings.TrimSuffix(name, extension), ".partial") + extension
		group.SetAsidePartial(output)
		return group.KeptAs(atomicfile.PartialName(output))
	})
}

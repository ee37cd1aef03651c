package sink

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"path/filepath"
)

// spool holds an array that must wait for its turn in a file. It has no name, so it cannot be left behind.
type spool struct {
	*bufio.Writer
	file *os.File
}

func createSpool(beside string) (*spool, error) {
	temporary, err := os.CreateTemp(filepath.Dir(beside), ".vidinfer-*")
	if err != nil {
		return nil, err
	}
	return &spool{bufio.NewWriter(temporary), temporary}, os.Remove(temporary.Name())
}

func (s *spool) moveTo(w io.Writer) error {
	if err := s.Flush(); err != nil {
		return err
	}
	_, copyErr := io.Copy(w, io.NewSectionReader(s.file, 0, 1<<62))
	_, seekErr := s.file.Seek(0, io.SeekStart)
	return cmp.Or(copyErr, seekErr, s.file.Truncate(0))
}

func closeSpools(spools []*spool) {
	for _, s := range spools {
		if s != nil {
			_ = s.file.Close() // its contents are no longer wanted
		}
	}
}

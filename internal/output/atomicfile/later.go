package atomicfile

// FinishLater gives its name to an output that was ended with [KeepPartial]. It serves outputs of many files, which
// must all be complete before any replaces an earlier file. inFolder is as in [File].
func (g *Group) FinishLater(path string, origin Origin, inFolder bool) error {
	f := &File{Path: path, InFolder: inFolder, group: g, origin: origin}
	return f.WrapError(f.takeName())
}

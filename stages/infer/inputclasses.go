package infer

import "fmt"

// SetClasses makes the runner report other classes than the config's, for the frames of one input. With nil, the input
// has the config's again. If the model lacks one of the classes, SetClasses fails and changes nothing.
func (r *Runner) SetClasses(input int, classes []string) error {
	if classes == nil || Head(r.decoder.Name) == Raw {
		r.inputClasses.Delete(input)
		return nil
	}
	indices, err := r.names.indicesOf(classes, r.decoder.Classes)
	if err != nil {
		return fmt.Errorf("model %s: %w", r.name, err)
	}
	r.inputClasses.Store(input, indices)
	return nil
}

// classesOfRows returns the classes that SetClasses gave for each row of a batch, or nil for a row that has none.
func (r *Runner) classesOfRows(b batch) []map[int]bool {
	rows := make([]map[int]bool, len(b.clips))
	for i, clip := range b.clips {
		if indices, found := r.inputClasses.Load(clip[0].Input); found {
			rows[i] = indices.(map[int]bool)
		}
	}
	return rows
}

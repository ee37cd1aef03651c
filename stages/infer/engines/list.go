package engines

import (
	"github.com/vidinfer/vidinfer/stages/infer/internal/adapt"
	"github.com/vidinfer/vidinfer/stages/infer/internal/openvino"
)

// Entry is an engine on a device, or the reason that the engine cannot run there.
type Entry struct {
	Name    string `json:"name"`
	Device  string `json:"device"`
	Version string `json:"version,omitempty"`
	Model   string `json:"model,omitempty"`
	Usable  bool   `json:"usable"`
	// Reason says why the engine is not usable, and what to install.
	Reason string `json:"reason,omitempty"`
}

// List returns each engine on each kind of device, with an entry for every usable GPU.
func List() (entries []Entry) {
	for _, c := range append(Config{}.candidates(), candidate{openvino.Name, adapt.NPU}) {
		first := entryFor(c.name, c.device)
		entries = append(entries, first)
		if c.device != adapt.GPU || !first.Usable {
			continue
		}
		for index := 1; ; index++ {
			next := entryFor(c.name, adapt.Place{Kind: adapt.GPU, Index: index}.String())
			if !next.Usable {
				break
			}
			entries = append(entries, next)
		}
	}
	return entries
}

func entryFor(name, device string) Entry {
	engine, err := Config{Device: device}.open(name, device)
	if err != nil {
		return Entry{Name: name, Device: device, Reason: err.Error()}
	}
	entry := Entry{Usable: true}
	entry.Name, entry.Device = engine.Name()
	entry.Version, entry.Model = engine.Describe()
	return entry
}

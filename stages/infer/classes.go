package infer

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/stages/infer/internal/head"
)

// classNames holds the name of each of a model's classes. It may be short, and may have empty names.
type classNames []string

func (n classNames) label(class head.Class) Class {
	if class.Index < len(n) && n[class.Index] != "" {
		return Class{Index: class.Index, Label: n[class.Index], Score: class.Score}
	}
	return Class{Index: class.Index, Label: strconv.Itoa(class.Index), Score: class.Score}
}

// chooseNames takes the config's labels, or else the head's, or else the model's. If none of those serve, the note
// tells the user why the classes have no names.
func chooseNames(model *modelfile.Model, config Config, traits head.Traits) (names classNames, note string, err error) {
	fits := func(labels []string) bool {
		namesBackgroundToo := traits.HasBackground && len(labels) == traits.Classes+1
		return traits.Classes == 0 || len(labels) == traits.Classes || namesBackgroundToo
	}
	advice := "so labels are numbers: give " + string(config.advised(option.Labels))
	switch {
	case config.Labels != nil && !fits(config.Labels):
		return nil, "", fmt.Errorf("it has %s, and %s", countClasses(traits.Classes), countGiven(config.Labels))
	case config.Labels != nil:
		return config.Labels, "", checkLabelled(traits.HighestClass, config.Labels)
	case traits.Labels != nil:
		return traits.Labels, "", nil
	case model.Labels == nil:
		return nil, "its files name no classes, " + advice, nil
	case !fits(model.Labels):
		named := countClasses(len(model.Labels))
		return nil, fmt.Sprintf("its files name %s and it has %d, %s", named, traits.Classes, advice), nil
	}
	return model.Labels, "", nil
}

// checkLabelled returns an error if a class lies beyond the user's labels, which must then be another model's.
func checkLabelled(class int, given []string) error {
	if class < len(given) {
		return nil
	}
	return fmt.Errorf("it gives the class %d, so it has at least %s, and %s",
		class, countClasses(class+1), countGiven(given))
}

// checkAllLabelled is checkLabelled for the detections of a model whose classes could not be counted when it loaded.
func checkAllLabelled(results []head.Result, given []string) error {
	highest := 0
	for _, result := range results {
		for _, detection := range result.Detections {
			highest = max(highest, detection.Index)
		}
	}
	return checkLabelled(highest, given)
}

func countClasses(count int) string {
	if count == 1 {
		return "1 class"
	}
	return fmt.Sprint(count, " classes")
}

func countGiven(labels []string) string {
	if len(labels) == 1 {
		return "1 label was given"
	}
	return fmt.Sprint(len(labels), " labels were given")
}

// indicesOf returns the set of classes that the user has asked for. count is the model's number of classes, or 0 if
// that is unknown. The set is nil if asked is nil.
func (n classNames) indicesOf(asked []string, count int) (map[int]bool, error) {
	if asked == nil {
		return nil, nil
	}
	wanted := map[int]bool{}
	for _, name := range asked {
		name = strings.TrimSpace(name)
		indices := n.find(name, count)
		if indices == nil {
			return nil, fmt.Errorf("it has no class %q", name)
		}
		for _, index := range indices {
			wanted[index] = true
		}
	}
	return wanted, nil
}

// find returns every class that has the name as its label, or as its label's first synonym. If no class has, it reads
// the name as an index.
func (n classNames) find(name string, count int) (indices []int) {
	if name == "" {
		return nil
	}
	for index, label := range n {
		firstSynonym, _, _ := strings.Cut(label, ",")
		if strings.EqualFold(label, name) || strings.EqualFold(firstSynonym, name) {
			indices = append(indices, index)
		}
	}
	if indices != nil {
		return indices
	}
	index, err := strconv.Atoi(name)
	if err != nil || index < 0 || count > 0 && index >= count {
		return nil
	}
	return []int{index}
}

package source

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// labelColumn matches the usual names for the column of labels.
var labelColumn = regexp.MustCompile(`^(label|class|category|target|action)(e?s|[ _-]?(id|idx|index|name))?$`)

var errNoLabel = errors.New("it has no label")

// listRow is a line of a list, or a row of a table, which is kept for its label.
type listRow struct {
	list   string
	number int
	// table is nil in a list without a header.
	table *listTable
	// path is the input as the text gives it.
	text, path string
}

// label returns the row's label. column is a column's name or its index, or "" if the label is to be found.
func (r *listRow) label(column string) (label string, err error) {
	switch {
	case r.table != nil:
		label, err = r.labelInTable(column)
	case r.text != r.path && strings.HasPrefix(r.text, "{"):
		label, err = r.labelInJSON(column)
	default:
		label, err = r.labelInLine(column)
	}
	if err == nil && label == "" {
		err = errNoLabel
	}
	if err != nil {
		return "", fmt.Errorf("%s, line %d: %w", r.list, r.number, err)
	}
	return label, nil
}

func (r *listRow) labelInJSON(key string) (string, error) {
	line, err := readDatasetLine(r.text)
	if err != nil {
		return "", err
	}
	return line.label(cmp.Or(key, "label"))
}

func (r *listRow) labelInTable(column string) (string, error) {
	columns, fields := r.table.columns, splitFields(r.text, r.table.delimiter)
	if column != "" {
		if slices.Contains(columns, strings.ToLower(column)) {
			return r.table.text(fields, strings.ToLower(column)), nil
		}
		return fieldAt(fields, column, "its columns are "+strings.Join(columns, ", "))
	}
	var named, others []string
	for i, name := range columns {
		isInput := i < len(fields) && fields[i] == r.path
		switch {
		case name == "label":
			return r.table.text(fields, name), nil
		case labelColumn.MatchString(name):
			named = append(named, name)
		case !isInput && !slices.Contains(notLabels, name):
			others = append(others, name)
		}
	}
	if len(named) == 0 {
		named = others
	}
	switch len(named) {
	case 0:
		return "", errNoLabel
	case 1:
		return r.table.text(fields, named[0]), nil
	}
	return "", fmt.Errorf("any of %s may be its label: give the label column", strings.Join(named, ", "))
}

// notLabels are the columns that are never taken for labels unasked. pandas leaves the column of its index unnamed.
var notLabels = []string{"", "unnamed: 0", "id", "index", "name", "start", "end", "roi", "split", "duration"}

func (r *listRow) labelInLine(column string) (string, error) {
	before, after := r.fieldsAroundPath()
	if column != "" {
		return fieldAt(slices.Concat(before, []string{r.path}, after), column, "the list has no header")
	}
	labels := slices.DeleteFunc(slices.Concat(before, after), func(field string) bool { return field == "" })
	if len(labels) > 1 {
		return "", fmt.Errorf("any of %q may be its label: give the label column", labels)
	}
	return strings.Join(labels, ""), nil
}

// fieldsAroundPath splits the rest of a line. The path is cut out first, since it may hold delimiters itself.
func (r *listRow) fieldsAroundPath() (before, after []string) {
	left, right, isQuoted := strings.Cut(r.text, `"`+strings.ReplaceAll(r.path, `"`, `""`)+`"`)
	if !isQuoted {
		left, right, _ = strings.Cut(r.text, r.path)
	}
	left, right = strings.Trim(left, " "), strings.Trim(right, " ")
	for _, delimiter := range "\t;," {
		innerLeft, endsLeft := strings.CutSuffix(left, string(delimiter))
		innerRight, startsRight := strings.CutPrefix(right, string(delimiter))
		if endsLeft || startsRight {
			return splitFields(innerLeft, delimiter), splitFields(innerRight, delimiter)
		}
	}
	return splitAtSpaces(left), splitAtSpaces(right)
}

// splitAtSpaces keeps words together, since a class may be called "playing guitar". A number is a field of its own.
func splitAtSpaces(text string) []string {
	fields := slices.DeleteFunc(splitFields(text, ' '), func(field string) bool { return field == "" })
	if len(fields) > 1 && !slices.ContainsFunc(fields, numberLabel.MatchString) {
		return []string{strings.Join(fields, " ")}
	}
	return fields
}

// fieldAt returns the field at an index, which counts from the end if it is negative. hint explains a bad name.
func fieldAt(fields []string, column, hint string) (string, error) {
	index, err := strconv.Atoi(column)
	if err != nil {
		return "", fmt.Errorf("there is no column %q: %s", column, hint)
	}
	if index < -len(fields) || index >= len(fields) {
		return "", fmt.Errorf("there is no column %d: it has %d fields, which are counted from 0", index, len(fields))
	}
	return fields[(index+len(fields))%len(fields)], nil
}

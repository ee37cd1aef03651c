package source

import (
	"cmp"
	"slices"
	"strings"
)

// compareNaturally orders paths folder by folder, with numbers by their value, so that f2 comes before f10.
func compareNaturally(a, b string) int {
	return slices.CompareFunc(strings.Split(a, "/"), strings.Split(b, "/"), func(a, b string) int {
		return cmp.Or(compareNames(a, b), strings.Compare(a, b))
	})
}

func compareNames(a, b string) int {
	for a != "" && b != "" {
		restA, restB := strings.TrimLeft(a, digits), strings.TrimLeft(b, digits)
		order := cmp.Compare(a[0], b[0])
		if len(restA) < len(a) && len(restB) < len(b) {
			order = compareNumbers(a[:len(a)-len(restA)], b[:len(b)-len(restB)])
		} else {
			restA, restB = a[1:], b[1:]
		}
		if order != 0 {
			return order
		}
		a, b = restA, restB
	}
	return cmp.Compare(len(a), len(b))
}

const digits = "0123456789"

// compareNumbers compares two strings of digits, of any length, by their value.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// A spacesFlag gathers spaces by id and by name, from repeated flags and from lists with commas.
type spacesFlag struct {
	ids   *idsFlag
	names []string
}

func (f *spacesFlag) given() bool { return *f.ids != nil || f.names != nil }

func (f *spacesFlag) Type() string { return "NAME|ID" }

func (f *spacesFlag) String() string {
	return strings.Trim(f.ids.String()+","+strings.Join(f.names, ","), ",")
}

func (f *spacesFlag) Set(s string) error {
	if name, err := strconv.Unquote(s); err == nil && s[0] == '"' {
		return f.addName(name)
	}
	for item := range strings.SplitSeq(s, ",") {
		add := f.addName
		if item = strings.TrimSpace(item); item != "" && strings.Trim(item, "+-0123456789") == "" {
			add = f.ids.Set
		}
		if err := add(item); err != nil {
			return err
		}
	}
	return nil
}

func (f *spacesFlag) addName(name string) error {
	if name == "" {
		return errors.New("a space is a name or an id, and this is blank")
	}
	if !slices.Contains(f.names, name) {
		f.names = append(f.names, name)
	}
	return nil
}

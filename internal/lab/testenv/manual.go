package testenv

import "path/filepath"

// ManualPages returns the Markdown files of the manual, below the repository's root.
func ManualPages(root string) (pages []string) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, _ := filepath.Glob(filepath.Join(root, pattern))
		pages = append(pages, found...)
	}
	return pages
}

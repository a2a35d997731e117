// ESLint's rules for the dashboard and its tests. scripts/lint runs it from the top of the tree.
const { recommended } = require('@eslint/js').configs;
const { browser, node } = require('globals');

module.exports = [
	recommended,
	{
		rules: {
			eqeqeq: 'error',
			'max-len': ['error', { code: 130, tabWidth: 4 }],
			'no-restricted-properties': ['error',
				...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({ property }))],
			'no-shadow': 'error',
			'no-var': 'error',
			'prefer-const': 'error',
			quotes: ['error', 'single', { avoidEscape: true }],
			semi: 'error',
		},
	},
	{ files: ['client/web/*.js'], languageOptions: { globals: browser } },
	{ files: ['tests/web/*.js'], languageOptions: { sourceType: 'commonjs', globals: { ...node, ...browser } } },
];

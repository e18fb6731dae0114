/** Series colours that stand out on the light page and on the dark one. */
export const PALETTE = [
  "#14a394",
  "#6d7cf2",
  "#e0932f",
  "#d9618f",
  "#3ea0dc",
  "#9c6bdc",
  "#7fa83a",
  "#8a919c",
];

export const colourAt = (index: number): string => PALETTE[index % PALETTE.length] as string;

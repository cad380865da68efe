// The databases that the subjects on Node run on.

export async function poolOfTen(url) {
  return new (await import("pg")).default.Pool({ connectionString: url, max: 10 });
}

export async function openStore(location) {
  if (location.startsWith("postgres")) return (await import("quaystore/postgres")).connect(await poolOfTen(location));
  return (await import("quaystore")).open(location);
}

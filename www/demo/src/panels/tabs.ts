import { byId, make, repeat, setChildren, setText } from "../dom";
import { openTabs } from "../tab";

const LOOK_EVERY_MS = 400;

export function showTabs(thisTab: string, database: string): void {
  void repeat(LOOK_EVERY_MS, async () => {
    const tabs = await openTabs(database);
    const chips = tabs.map(({ name, isOwner }) => {
      const role = `${isOwner ? "owner" : "guest"}${name === thisTab ? ", this one" : ""}`;
      return make("li", isOwner ? "owner" : "", make("b", "", name), " ", make("small", "", role));
    });
    setChildren(byId("tabs"), chips);
    const owns = tabs.some(({ name, isOwner }) => isOwner && name === thisTab);
    setText(byId("role"), `${thisTab} ${owns ? "owns" : "shares"} the database`);
  });
}

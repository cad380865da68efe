-- Only the newest 10,000 notifications are kept. The newest always stays, so ids have no gaps and are never reused.
DROP TRIGGER IF EXISTS quaystore_prune_notifications;
CREATE TRIGGER quaystore_prune_notifications AFTER INSERT ON quaystore_notifications BEGIN
    DELETE FROM quaystore_notifications WHERE id = NEW.id - 10000;
END;

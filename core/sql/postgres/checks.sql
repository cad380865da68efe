-- The SQL API needs no extension, so the checks that Rust makes on names and payloads are made again here.
-- Each function returns the value that it was given. The message of a refusal starts with the error code.

-- The characters are those that Unicode calls white space.
CREATE OR REPLACE FUNCTION quaystore_checked_label(what text, name text) RETURNS text
LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
#variable_conflict use_column
BEGIN
    IF octet_length(name) > 255
        OR name !~ ('[^' || '\u0009-\u000D\u0020\u0085\u00A0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000' || ']')
    THEN
        RAISE invalid_parameter_value
        USING MESSAGE = 'InvalidName: ' || what || ' must be text of 1 to 255 bytes, and not blank';
    END IF;
    RETURN name;
END $$;

CREATE OR REPLACE FUNCTION quaystore_checked_name(what text, name text) RETURNS text
LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
#variable_conflict use_column
BEGIN
    IF name IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'InvalidName: give a ' || what;
    END IF;
    IF starts_with(name, '__quaystore_') THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ReservedName: ' || what || ' may not start with __quaystore_';
    END IF;
    RETURN quaystore_checked_label(what, name);
END $$;

CREATE OR REPLACE FUNCTION quaystore_checked_number(what text, number bigint, least_allowed bigint) RETURNS bigint
LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
#variable_conflict use_column
BEGIN
    IF number NOT BETWEEN least_allowed AND :never THEN
        RAISE invalid_parameter_value
        USING MESSAGE = 'InvalidArgument: ' || what || ' must be from ' || least_allowed || ' to 9007199254740991';
    END IF;
    RETURN number;
END $$;

CREATE OR REPLACE FUNCTION quaystore_checked_payload(payload text, max_bytes int) RETURNS text
LANGUAGE plpgsql SET standard_conforming_strings = on AS $$
#variable_conflict use_column
BEGIN
    IF payload IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'Codec: payload must be JSON text, not NULL';
    END IF;
    IF octet_length(payload) > max_bytes THEN
        RAISE invalid_parameter_value USING MESSAGE = 'PayloadTooLarge: payload is over ' || max_bytes || ' bytes';
    END IF;
    -- Drop the escapes, then the strings, then all but the brackets and braces, and count how deep those go.
    IF octet_length(payload) > 254 AND EXISTS (
        SELECT FROM (
            SELECT sum(CASE WHEN mark IN ('[', chr(123)) THEN 1 ELSE -1 END) OVER (ROWS UNBOUNDED PRECEDING) AS depth
            FROM unnest(string_to_array(regexp_replace(regexp_replace(regexp_replace(
                payload, '\\.', '', 'g'), '"[^"]*"', '', 'g'), '[^][\u007B\u007D]', '', 'g'), NULL)) AS mark) nest
        WHERE depth > 127)
    THEN
        RAISE invalid_parameter_value USING MESSAGE = 'Codec: payload nests deeper than 127 levels';
    END IF;
    BEGIN
        PERFORM payload::json;
    EXCEPTION WHEN invalid_text_representation THEN
        RAISE invalid_parameter_value USING MESSAGE = 'Codec: payload must be JSON text; build it with to_json()::text';
    END;
    RETURN payload;
END $$;
